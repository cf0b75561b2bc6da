// A job of which Slurm says that its nodes are down, drained or reserved.
#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/node_pool.h"
#include "diagnose/rules/waiting.h"

#include <algorithm>

namespace swhy::rules {
namespace {

// The first reservation with which too few nodes are left for the job's whole time.
const Reservation* first_in_the_way(const SlurmJob& job, const Place& place, NodePool pool)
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
    for (const Reservation* one : ahead) {
        for (const std::string& node : expand_hosts(one->nodes))
            pool.remove(node);
        if (!pool.suffices())
            return one;
    }
    return nullptr;
}

// What keeps the job out of one partition.
struct Shortage {
    bool understood = false; // The partition has the nodes for it, as far as swhy can tell which those are.
    Strings down;            // Only if too few are left without them.
    const Reservation* reservation = nullptr;

    int obstacles() const { return understood ? (down.empty() ? 0 : 2) + (reservation ? 1 : 0) : 4; }
};

Shortage shortage_in(const SlurmJob& job, const Place& place)
{
    const NodePool all(job, place.partition);
    if (!all.suffices())
        return {};
    NodePool up = all;
    Strings down;
    for (const auto& [node, why] : place.policy.down_nodes)
        if (up.has(node)) {
            up.remove(node);
            down.push_back(node);
        }
    if (up.suffices())
        return {true, {}, first_in_the_way(job, place, up)};
    Strings named = expand_hosts(job.required_nodes);
    std::erase_if(named, [&](const std::string& node) { return up.has(node); });
    return {true, named.empty() ? down : named, first_in_the_way(job, place, all)};
}

void add_reservation(const Evidence& evidence, const SlurmJob& job, const Shortage& shortage, Finding& cause)
{
    const Reservation& reservation = *shortage.reservation;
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
    if (minutes_left > margin && shortage.down.empty())
        cause.advice.push_back(advice_to_shorten(evidence, minutes_left - margin));
}

// Of a drained node, newer releases of Slurm say that it "may be reserved for other job".
void add_down_nodes(const Policy& policy, const Strings& nodes, Finding& cause)
{
    cause.summary = "pending: nodes that it needs are down or drained";
    cause.evidence.push_back(format("Down or drained: {}.", clip(fold_hosts(nodes), 200)));
    if (const std::string why = lookup(policy.down_nodes, nodes[0]); !why.empty())
        cause.evidence.back() += format(" The reason given for {} is: {}", nodes[0], why);
    cause.advice.emplace_back("Wait for an admin to mend that, or submit a job that other nodes can run.");
}

} // namespace

void add_unavailable_nodes(const Evidence& evidence, const SlurmJob& job, Finding& cause)
{
    Shortage least;
    for (const Place& place : places_of(evidence, job))
        if (Shortage here = shortage_in(job, place); here.obstacles() < least.obstacles())
            least = std::move(here);
    if (!least.down.empty())
        add_down_nodes(*evidence.policy, least.down, cause);
    if (least.reservation)
        add_reservation(evidence, job, least, cause);
    if (least.reservation || !least.down.empty())
        return;
    const bool of_maintenance = contains(job.reason, "maintenance");
    // Slurm says the same of nodes that it has planned for jobs ahead, and for the parts of one job.
    if (least.understood && !of_maintenance && job.reservation.empty()) {
        cause.summary = "pending: it waits its turn for nodes";
        cause.confidence = Confidence::likely;
        cause.evidence.emplace_back(
            "Slurm calls them unavailable, but enough of those that it can use are up, "
            "and in no reservation that you can see.");
        return;
    }
    if (!of_maintenance)
        cause.advice.emplace_back("`sinfo -R` lists the nodes that are down or drained, and why.");
    cause.advice.emplace_back("`scontrol show reservation` lists what is reserved. A job whose --time ends "
                              "before a reservation begins can use its nodes.");
}

} // namespace swhy::rules
