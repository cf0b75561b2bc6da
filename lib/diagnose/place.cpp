#include "diagnose/place.h"

#include "base/format.h"
#include "diagnose/node_pool.h"

#include <algorithm>

namespace swhy {
namespace {

bool admits(const Admission& admission, const std::string& name)
{
    if (!admission.allowed.empty())
        return contains(admission.allowed, name);
    return admission.denied.empty() || (!name.empty() && !contains(admission.denied, name));
}

bool lifts(const Place& place, bool Qos::*flag)
{
    const Qos* qos = find_by_name(place.policy.qos, place.qos);
    return qos && qos->*flag;
}

std::uint32_t most_nodes_in(const Place& place)
{
    return lifts(place, &Qos::lifts_most_nodes) ? place.partition.size : place.partition.most_nodes;
}

bool names_nodes(const SlurmJob& job)
{
    return !job.required_nodes.empty() || !job.excluded_nodes.empty();
}

// Nodes with GPUs are not offered to a job that has no use for them.
std::size_t count_fitting(const SlurmJob& job, const Partition& partition)
{
    std::size_t fitting = 0;
    for (const NodeKind& kind : partition.kinds)
        if (can_run(kind, job) && (!kind.gres.contains("gpu") || !job.gres.empty()))
            fitting += kind.nodes.size();
    return fitting;
}

bool has_nodes_for(const SlurmJob& job, const Partition& partition)
{
    return count_fitting(job, partition) >= std::max<std::uint32_t>(job.asked_nodes, 1) &&
           (!names_nodes(job) || NodePool(job, partition).suffices());
}

// Unlike other limits, a budget and a limit on submissions must hold all of an array's tasks at once.
bool rules_out(const Bound& bound, const SlurmJob& job)
{
    return bound.is_budget() || bound.limit.resource == Limit::submissions ? bound.blocks(job.tasks)
                                                                           : bound.bars();
}

// It has enough, but not in service.
bool is_short_of_nodes(const SlurmJob& job, const Place& place)
{
    // A pool of thousands of nodes is too dear to build for each task of an array.
    const std::uint64_t most_needed = std::max<std::uint64_t>({job.fewest_nodes(), job.asked_cpus, 1});
    const std::size_t down = place.policy.down_nodes.size();
    if (down == 0 || (!names_nodes(job) && count_fitting(job, place.partition) >= most_needed + down))
        return false;
    NodePool pool(job, place.partition);
    const bool had_enough = pool.suffices();
    for (const auto& [node, why] : place.policy.down_nodes)
        pool.remove(node);
    return had_enough && !pool.suffices();
}

} // namespace

std::optional<Place> place_in(const Evidence& evidence, const SlurmJob& job, std::string_view partition)
{
    const Partition* found = evidence.policy ? find_by_name(evidence.policy->partitions, partition) : nullptr;
    return found ? std::optional(Place{*evidence.policy, *found, job.qos}) : std::nullopt;
}

std::optional<Seconds> most_time_in(const Place& place)
{
    return lifts(place, &Qos::lifts_most_time) ? std::nullopt : place.partition.most_time;
}

// A job that names no time is also shown as unlimited, until it has a partition.
bool is_too_long(const SlurmJob& job, const Place& place)
{
    const auto needed = job.needed_time();
    const auto most = most_time_in(place);
    return most && (needed ? *needed > *most : job.reason == "PartitionTimeLimit");
}

bool is_too_large_in_memory(const SlurmJob& job, const Partition& partition)
{
    // --mem=0 asks for all that a node has, which no limit allows.
    return partition.most_memory &&
           (job.asked_memory > 0 ? job.asked_memory > *partition.most_memory
                                 : job.reason == "MaxMemPerLimit" && job.partition == partition.name);
}

Strings misfits(const SlurmJob& job, const Place& place)
{
    const Partition& partition = place.partition;
    Strings found;
    if (is_too_long(job, place))
        found.push_back(
            format("It asks for {}, and partition {} allows {}.",
                   job.needed_time() ? format_duration(job.needed_time().value_or(0)) : "unlimited time",
                   partition.name, format_duration(partition.most_time.value_or(0))));
    if (job.asked_cpus > partition.cpus)
        found.push_back(format("It asks for {}, and partition {} has {}.",
                               format_count(job.asked_cpus, "CPU"), partition.name, partition.cpus));
    else if (job.asked_nodes > most_nodes_in(place))
        found.push_back(format("It needs {}, and partition {} gives a job at most {}.",
                               format_count(job.asked_nodes, "node"), partition.name, most_nodes_in(place)));
    else if (job.asked_nodes < partition.fewest_nodes && !lifts(place, &Qos::lifts_fewest_nodes))
        found.push_back(format("It asks for {}, and partition {} demands at least {}.",
                               format_count(job.asked_nodes, "node"), partition.name,
                               partition.fewest_nodes));
    else if (partition.most_node_cpus && job.asked_node_cpus > *partition.most_node_cpus)
        found.push_back(format("It asks for {} on a node, and partition {} gives at most {}.",
                               format_count(job.asked_node_cpus, "CPU"), partition.name,
                               *partition.most_node_cpus));
    if (is_too_large_in_memory(job, partition))
        found.push_back(format(
            "It asks for {} on a node{}, and partition {} gives at most {}.",
            job.asked_memory > 0 ? format_size(job.asked_memory) : "all the memory",
            job.memory_per_cpu > 0 ? format(", at {} for each CPU", format_size(job.memory_per_cpu)) : "",
            partition.name, format_size(partition.most_memory.value_or(0))));
    return found;
}

bool would_take(const SlurmJob& job, const Place& place)
{
    const Partition& partition = place.partition;
    if (!keeps_partition(job, place) && !(partition.open && has_nodes_for(job, partition)))
        return false;
    if (partition.most_node_cpus &&
        job.asked_cpus > std::uint64_t{*partition.most_node_cpus} * most_nodes_in(place))
        return false;
    if (!admits(partition.accounts, job.account) || !admits(partition.qos, place.qos) ||
        !misfits(job, place).empty())
        return false;
    const auto bounds = bounds_of(job, place);
    return std::none_of(bounds.begin(), bounds.end(),
                        [&](const Bound& bound) { return rules_out(bound, job); });
}

std::vector<Place> other_places(const Policy& policy, const SlurmJob& job)
{
    const bool needs_association =
        !job.account.empty() && std::any_of(policy.associations.begin(), policy.associations.end(),
                                            [](const Association& one) { return one.personal; });
    std::vector<Place> places;
    enum class Change { partition, qos, both };
    for (const Change change : {Change::partition, Change::qos, Change::both})
        for (const Partition& partition : policy.partitions) {
            const Association* association = association_of(job, policy, partition.name);
            const Strings choices = association ? association->qos : Strings();
            if (needs_association && !association)
                continue;
            for (const std::string& qos : change == Change::partition ? Strings{job.qos} : choices) {
                const Place place{policy, partition, qos};
                const bool is_that_change = keeps_partition(job, place) == (change == Change::qos) &&
                                            (qos == job.qos) == (change == Change::partition);
                if (is_that_change && (choices.empty() || contains(choices, qos)) && would_take(job, place) &&
                    !is_short_of_nodes(job, place))
                    places.push_back(place);
            }
        }
    return places;
}

} // namespace swhy
