// A job whose nodes are down, drained or reserved.
#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/rules/waiting.h"

#include <algorithm>

namespace swhy::rules {
namespace {

using FindReservations = std::vector<Reservation> (*)(const SlurmJob&, const Place&, const NodePool&);

// What keeps the job out of a partition that has the nodes for it.
struct Shortage {
    NodePool pool;
    Strings down; // Only if too few are left without them.
    std::vector<Reservation> reservations;

    int obstacles() const { return (down.empty() ? 0 : 2) + (reservations.empty() ? 0 : 1); }
};

// Nothing if it lacks them, as far as swhy can tell which those are.
std::optional<Shortage> shortage_in(const SlurmJob& job, const Place& place, FindReservations find)
{
    NodePool all(job, place.partition);
    if (const Reservation* own = find_by_name(place.policy.reservations, job.reservation);
        own && !own->flexible)
        all.keep_only(expand_hosts(own->nodes));
    if (!all.suffices())
        return std::nullopt;
    NodePool up = all;
    Strings down;
    for (const auto& [node, why] : place.policy.down_nodes)
        if (up.has(node)) {
            up.remove(node);
            down.push_back(node);
        }
    if (up.suffices())
        return Shortage{up, {}, find(job, place, up)};
    Strings named = expand_hosts(job.required_nodes);
    std::erase_if(named, [&](const std::string& node) { return up.has(node); });
    return Shortage{all, named.empty() ? down : named, find(job, place, all)};
}

std::optional<Shortage> least_shortage(const Evidence& evidence, const SlurmJob& job, FindReservations find)
{
    std::optional<Shortage> least;
    for (const Place& place : places_of(evidence, job))
        if (auto here = shortage_in(job, place, find);
            here && (!least || here->obstacles() < least->obstacles()))
            least.emplace(std::move(*here));
    return least;
}

// Of a drained node, newer releases of Slurm say that it "may be reserved for other job".
void add_down_nodes(const Evidence& evidence, const SlurmJob& job, Strings nodes, Finding& cause)
{
    const Policy& policy = *evidence.policy;
    const std::string all = clip(fold_hosts(nodes), 200);
    std::erase_if(nodes, [&](const std::string& node) { return contains(policy.rebooting_nodes, node); });
    if (nodes.empty()) {
        cause.summary =
            job.awaits_nodes() ? "pending: nodes that it needs are being rebooted" : cause.summary;
        cause.evidence.push_back(format("Out of service until a reboot is over: {}.", all));
        return;
    }
    cause.summary = "pending: nodes that it needs are down or drained";
    cause.evidence.push_back(format("Down or drained: {}.", all));
    if (const std::string why = lookup(policy.down_nodes, nodes[0]); !why.empty())
        cause.evidence.back() += format(" The reason given for {} is: {}", nodes[0], why);
    if (job.awaits_turn())
        cause.evidence.push_back(
            format("Slurm's reason is {}, but its turn alone will not start it.", job.reason));
    cause.advice.emplace_back("Wait for an admin to mend that, or submit a job that other nodes can run.");
    // A reservation binds it to its nodes. For a job that waits its turn, limits have not been looked up.
    if (job.reservation.empty() && !job.awaits_turn())
        offer_other_places(evidence, job, cause);
}

} // namespace

void add_obstacles_ahead(const Evidence& evidence, const SlurmJob& job, Finding& cause)
{
    // Slurm's reason does not bear this out, so nothing is said if any of its partitions is in doubt.
    const auto places = places_of(evidence, job);
    const auto is_clear = [&](const Place& place) {
        return job.features.empty() || NodePool(job, place.partition).suffices();
    };
    const auto least = least_shortage(evidence, job, reservation_awaited);
    if (!least || places.size() != split(job.partition, ',').size() ||
        !std::all_of(places.begin(), places.end(), is_clear))
        return;
    if (!least->down.empty())
        add_down_nodes(evidence, job, least->down, cause);
    else if (!least->reservations.empty()) {
        cause.summary += "; a reservation is in its way too";
        add_reservations(evidence, job, least->reservations, least->pool, cause);
    }
}

void add_unavailable_nodes(const Evidence& evidence, const SlurmJob& job, Finding& cause)
{
    const auto least = least_shortage(evidence, job, reservations_in_the_way);
    const bool of_maintenance = contains(job.reason, "maintenance");
    if (least && least->obstacles() > 0) {
        if (!least->down.empty())
            add_down_nodes(evidence, job, least->down, cause);
        else if (!of_maintenance)
            cause.summary = "pending: nodes that it needs are reserved";
        if (!least->reservations.empty())
            add_reservations(evidence, job, least->reservations, least->pool, cause);
        return;
    }
    // Slurm says the same of nodes that it has planned for jobs ahead, and for the parts of one job.
    if (least && !of_maintenance && job.reservation.empty()) {
        cause.summary = "pending: it waits its turn for nodes";
        cause.confidence = Confidence::likely;
        cause.evidence.emplace_back(
            "Slurm calls them unavailable, but enough of those that it can use are up, "
            "and no reservation that you can see holds them whole.");
        return;
    }
    if (!of_maintenance)
        cause.advice.emplace_back("`sinfo -R` lists the nodes that are down or drained, and why.");
    cause.advice.emplace_back("`scontrol show reservation` lists what is reserved. A job whose --time ends "
                              "before a reservation begins can use its nodes.");
}

} // namespace swhy::rules
