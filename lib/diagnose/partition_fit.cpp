#include "diagnose/partition_fit.h"

#include "base/format.h"
#include "base/hostlist.h"

#include <algorithm>
#include <set>

namespace swhy {
namespace {

// The time that it cannot do without; absent if that is unlimited.
std::optional<Seconds> needed_time(const SlurmJob& job)
{
    return job.least_time ? job.least_time : job.time_limit;
}

bool admits(const Admission& admission, const std::string& name)
{
    if (!admission.allowed.empty())
        return contains(admission.allowed, name);
    return admission.denied.empty() || (!name.empty() && !contains(admission.denied, name));
}

// With --nodelist and --exclude in mind, and each node's CPUs.
bool has_nodes_for(const SlurmJob& job, const Partition& partition)
{
    if (partition.most_node_cpus &&
        job.asked_cpus > std::uint64_t{*partition.most_node_cpus} * partition.most_nodes)
        return false;
    if (job.required_nodes.empty() && job.excluded_nodes.empty())
        return true;
    const Strings members = expand_hosts(partition.nodes);
    std::set<std::string_view> usable(members.begin(), members.end());
    for (const std::string& node : expand_hosts(job.excluded_nodes))
        usable.erase(node);
    const Strings required = expand_hosts(job.required_nodes);
    return usable.size() >= job.asked_nodes &&
           std::all_of(required.begin(), required.end(),
                       [&](const std::string& node) { return usable.contains(node); });
}

} // namespace

const Partition* find_partition(const Evidence& evidence, std::string_view name)
{
    const auto found = std::find_if(evidence.partitions.begin(), evidence.partitions.end(),
                                    [&](const Partition& partition) { return partition.name == name; });
    return found == evidence.partitions.end() ? nullptr : &*found;
}

// A job that names no time is also shown as unlimited, until it has a partition.
bool is_too_long(const SlurmJob& job, const Partition& partition)
{
    const auto needed = needed_time(job);
    return partition.most_time &&
           (needed ? *needed > *partition.most_time : job.reason == "PartitionTimeLimit");
}

bool is_too_large_in_memory(const SlurmJob& job, const Partition& partition)
{
    // --mem=0 asks for all that a node has, which no limit allows.
    return partition.most_memory &&
           (job.asked_memory > 0 ? job.asked_memory > *partition.most_memory
                                 : job.reason == "MaxMemPerLimit" && job.partition == partition.name);
}

Strings misfits(const SlurmJob& job, const Partition& partition)
{
    Strings found;
    if (is_too_long(job, partition))
        found.push_back(
            format("It asks for {}, and partition {} allows {}.",
                   needed_time(job) ? format_duration(needed_time(job).value_or(0)) : "unlimited time",
                   partition.name, format_duration(partition.most_time.value_or(0))));
    if (job.asked_cpus > partition.cpus)
        found.push_back(format("It asks for {}, and partition {} has {}.",
                               format_count(job.asked_cpus, "CPU"), partition.name, partition.cpus));
    else if (job.asked_nodes > partition.most_nodes)
        found.push_back(format("It needs {}, and partition {} gives a job at most {}.",
                               format_count(job.asked_nodes, "node"), partition.name, partition.most_nodes));
    else if (job.asked_nodes < partition.fewest_nodes)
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

bool would_take(const SlurmJob& job, const Partition& partition)
{
    return partition.open && admits(partition.accounts, job.account) && admits(partition.qos, job.qos) &&
           misfits(job, partition).empty() && has_nodes_for(job, partition);
}

} // namespace swhy
