#include "diagnose/node_pool.h"

#include "base/hostlist.h"

#include <algorithm>
#include <set>

namespace swhy {
namespace {

bool has_features(const NodeKind& kind, std::string wanted)
{
    std::replace(wanted.begin(), wanted.end(), ',', '&');
    const auto has = [&](std::string_view feature) { return contains(kind.features, feature); };
    const auto all = split(wanted, '&');
    const auto any = split(wanted, '|');
    return std::all_of(all.begin(), all.end(), has) ||
           (all.size() == 1 && std::any_of(any.begin(), any.end(), has));
}

std::uint64_t cpus_with_memory(const NodeKind& kind, const SlurmJob& job)
{
    return job.memory_per_cpu > 0 ? kind.memory / job.memory_per_cpu : kind.cpus;
}

} // namespace

bool can_run(const NodeKind& kind, const SlurmJob& job)
{
    const auto has = [&](const auto& wanted) { return amount_of(kind.gres, wanted.first) >= wanted.second; };
    return kind.cpus >= job.asked_node_cpus && kind.memory >= job.asked_memory &&
           has_features(kind, job.features) && std::all_of(job.gres.begin(), job.gres.end(), has);
}

NodePool::NodePool(const SlurmJob& job, const Partition& partition) : job_(job)
{
    for (const NodeKind& kind : partition.kinds)
        if (can_run(kind, job))
            for (const std::string& node : kind.nodes)
                cpus_.emplace(node, Capacity{kind.cpus, cpus_with_memory(kind, job)});
    for (const std::string& node : expand_hosts(job.excluded_nodes))
        remove(node);
}

void NodePool::keep_only(const Strings& nodes)
{
    const std::set<std::string_view> kept(nodes.begin(), nodes.end());
    std::erase_if(cpus_, [&](const auto& node) { return !kept.contains(node.first); });
}

void NodePool::occupy(const Amounts& busy_cpus)
{
    for (const auto& [node, busy] : busy_cpus)
        if (const auto found = cpus_.find(node); found != cpus_.end()) {
            std::uint64_t& left = found->second.free;
            left -= std::min(left, busy);
            if (job_.whole_nodes || left < std::max(job_.asked_node_cpus, 1U))
                cpus_.erase(found);
        }
}

bool NodePool::suffices() const
{
    std::uint64_t cpus = 0;
    for (const auto& [node, own] : cpus_)
        cpus += std::min(own.free, own.with_memory) / job_.task_cpus * job_.task_cpus;
    const Strings required = expand_hosts(job_.required_nodes);
    return !cpus_.empty() && cpus_.size() >= job_.fewest_nodes() && cpus >= job_.asked_cpus &&
           std::all_of(required.begin(), required.end(), [&](const std::string& node) { return has(node); });
}

} // namespace swhy
