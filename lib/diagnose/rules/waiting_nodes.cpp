// A job whose nodes are down, drained or reserved.
#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/node_pool.h"
#include "diagnose/rules/waiting.h"

#include <algorithm>

namespace swhy::rules {
namespace {

// In order of time, those that the job must wait out with the time that it asks for.
std::vector<Reservation> reservations_in_the_way(const SlurmJob& job, const Place& place,
                                                 const NodePool& pool)
{
    std::vector<Reservation> all = place.policy.reservations;
    std::erase_if(all, [&](const Reservation& one) { return one.name == job.reservation; });
    std::stable_sort(all.begin(), all.end(), [](const auto& a, const auto& b) { return a.start < b.start; });
    const auto time = job.needed_time() ? job.needed_time() : place.partition.most_time;
    UnixMillis earliest = place.policy.asked_at;
    const auto find_next = [&] {
        NodePool left = pool;
        return std::find_if(all.begin(), all.end(), [&](const Reservation& one) {
            if (one.end <= earliest || (time && static_cast<Seconds>(one.start - earliest) >= *time * 1000))
                return false;
            for (const std::string& node : expand_hosts(one.nodes))
                left.remove(node);
            return !left.suffices();
        });
    };
    constexpr std::size_t most_named = 3;
    std::vector<Reservation> found;
    for (auto next = find_next(); next != all.end() && found.size() < most_named; next = find_next()) {
        found.push_back(*next);
        earliest = next->end;
    }
    return found;
}

// What keeps the job out of one partition.
struct Shortage {
    bool understood = false; // The partition has the nodes for it, as far as swhy can tell which those are.
    Strings down;            // Only if too few are left without them.
    std::vector<Reservation> reservations;

    int obstacles() const { return understood ? (down.empty() ? 0 : 2) + (reservations.empty() ? 0 : 1) : 4; }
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
        return {true, {}, reservations_in_the_way(job, place, up)};
    Strings named = expand_hosts(job.required_nodes);
    std::erase_if(named, [&](const std::string& node) { return up.has(node); });
    return {true, named.empty() ? down : named, reservations_in_the_way(job, place, all)};
}

void add_reservations(const Evidence& evidence, const SlurmJob& job, const Shortage& shortage, Finding& cause)
{
    const UnixMillis now = evidence.policy->asked_at;
    UnixMillis earliest = now;
    for (const Reservation& one : shortage.reservations) {
        const std::string holds = format("Reservation {} holds {}", one.name, clip(one.nodes, 80));
        cause.evidence.push_back(
            one.start <= now
                ? format("{} until {}.", holds, format_moment(one.end))
                : format("{} from {} until {}, and the job's {} would run into that.", holds,
                         format_moment(one.start), format_moment(one.end),
                         job.needed_time() ? format_duration(job.needed_time().value_or(0)) : "time"));
        const UnixMillis minutes_free = (one.start - earliest) / 60'000;
        // It takes a while to read this, and for the job to be scheduled.
        const UnixMillis margin = std::max<UnixMillis>(minutes_free / 20, 5);
        if (minutes_free > margin && cause.advice.empty())
            cause.advice.push_back(advice_to_shorten(evidence, minutes_free - margin));
        earliest = one.end;
    }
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

Shortage least_shortage(const SlurmJob& job, const std::vector<Place>& places)
{
    Shortage least;
    for (const Place& place : places)
        if (Shortage here = shortage_in(job, place); here.obstacles() < least.obstacles())
            least = std::move(here);
    return least;
}

} // namespace

void add_obstacles_ahead(const Evidence& evidence, const SlurmJob& job, Finding& cause)
{
    // Slurm's reason does not bear this out, so nothing is said if any of its partitions is in doubt.
    const auto places = places_of(evidence, job);
    const auto has_its_nodes = [&](const Place& place) { return NodePool(job, place.partition).suffices(); };
    if (places.size() != split(job.partition, ',').size() ||
        !std::all_of(places.begin(), places.end(), has_its_nodes))
        return;
    const Shortage least = least_shortage(job, places);
    if (!least.down.empty()) {
        add_down_nodes(*evidence.policy, least.down, cause);
        cause.evidence.push_back(
            format("Slurm's reason is {}, but its turn alone will not start it.", job.reason));
    }
    else if (!least.reservations.empty() && job.reservation.empty()) {
        cause.summary += "; a reservation is in its way too";
        add_reservations(evidence, job, least, cause);
    }
}

void add_unavailable_nodes(const Evidence& evidence, const SlurmJob& job, Finding& cause)
{
    const Shortage least = least_shortage(job, places_of(evidence, job));
    const bool of_maintenance = contains(job.reason, "maintenance");
    if (!least.down.empty())
        add_down_nodes(*evidence.policy, least.down, cause);
    else if (!least.reservations.empty() && !of_maintenance)
        cause.summary = "pending: nodes that it needs are reserved";
    if (!least.reservations.empty())
        add_reservations(evidence, job, least, cause);
    if (!least.reservations.empty() || !least.down.empty())
        return;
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
