// A job whose nodes are down, drained or reserved.
#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/rules/waiting.h"

#include <algorithm>
#include <set>

namespace swhy::rules {
namespace {

// The first reservation with which too few nodes are left for the job's whole time.
const Reservation* first_in_the_way(const SlurmJob& job, const Place& place)
{
    const Policy& policy = place.policy;
    const auto time = job.needed_time() ? job.needed_time() : place.partition.most_time;
    std::vector<const Reservation*> ahead;
    for (const Reservation& one : policy.reservations)
        if (one.name != job.reservation && one.end > policy.asked_at &&
            (!time || static_cast<Seconds>(one.start - policy.asked_at) < *time * 1000))
            ahead.push_back(&one);
    std::stable_sort(ahead.begin(), ahead.end(),
                     [](const auto* a, const auto* b) { return a->start < b->start; });

    const Strings members = expand_hosts(place.partition.nodes);
    const Strings required = expand_hosts(job.required_nodes);
    std::set<std::string_view> free(members.begin(), members.end());
    for (const std::string& node : expand_hosts(job.excluded_nodes))
        free.erase(node);
    for (const auto& [node, why] : job.down_nodes)
        if (!contains(required, node))
            free.erase(node);
    const auto suffice = [&] {
        return free.size() >= job.asked_nodes &&
               std::all_of(required.begin(), required.end(),
                           [&](const auto& node) { return free.contains(node); });
    };
    if (!suffice())
        return nullptr;
    for (const Reservation* one : ahead) {
        for (const std::string& node : expand_hosts(one->nodes))
            free.erase(node);
        if (!suffice())
            return one;
    }
    return nullptr;
}

void add_reservation(const Evidence& evidence, const SlurmJob& job, const Reservation& reservation,
                     Finding& cause)
{
    const std::string holds =
        format("Reservation {} holds {}", reservation.name, clip(reservation.nodes, 80));
    const UnixMillis minutes_left = (reservation.start - evidence.policy->asked_at) / 60'000;
    if (reservation.start <= evidence.policy->asked_at) {
        cause.evidence.push_back(format("{} until {}.", holds, format_moment(reservation.end)));
        return;
    }
    cause.evidence.push_back(
        format("{} from {} until {}, and the job's {} would run into that.", holds,
               format_moment(reservation.start), format_moment(reservation.end),
               job.needed_time() ? format_duration(job.needed_time().value_or(0)) : "time"));
    // It takes a while to read this, and for the job to be scheduled.
    const UnixMillis margin = std::max<UnixMillis>(minutes_left / 20, 5);
    if (minutes_left > margin && job.down_nodes.empty())
        cause.advice.push_back(advice_to_shorten(evidence, minutes_left - margin));
}

// Of a drained node, newer releases of Slurm say that it "may be reserved for other job".
void add_down_nodes(const SlurmJob& job, Finding& cause)
{
    Strings nodes;
    for (const auto& entry : job.down_nodes)
        nodes.push_back(entry.first);
    const auto& [first, why] = *job.down_nodes.begin();
    cause.evidence.push_back(
        format("Down or drained: {}. The reason given for {} is: {}", fold_hosts(nodes), first, why));
    cause.advice.emplace_back("Wait for an admin to mend that, or submit a job that other nodes can run.");
}

} // namespace

void add_unavailable_nodes(const Evidence& evidence, const SlurmJob& job, Finding& cause)
{
    const auto places = places_of(evidence, job);
    const Reservation* reservation = places.size() == 1 ? first_in_the_way(job, places[0]) : nullptr;
    if (reservation)
        add_reservation(evidence, job, *reservation, cause);
    if (!job.down_nodes.empty())
        add_down_nodes(job, cause);
    if (reservation || !job.down_nodes.empty())
        return;
    if (!contains(job.reason, "maintenance"))
        cause.advice.emplace_back("`sinfo -R` lists the nodes that are down or drained, and why.");
    cause.advice.emplace_back("`scontrol show reservation` lists what is reserved. A job whose --time ends "
                              "before a reservation begins can use its nodes.");
}

} // namespace swhy::rules
