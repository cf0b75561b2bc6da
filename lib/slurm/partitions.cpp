#include "slurm/partitions.h"

#include "slurm/amounts.h"
#include "slurm/jobs.h"
#include "slurm/row.h"

#include <algorithm>

namespace swhy::slurm {
namespace {

struct Node {
    Bytes memory = 0; // What it leaves to jobs.
    std::uint32_t cpus = 0;
    std::string_view features;
    std::string_view gres;
};

// MaxMemPerNode or MaxMemPerCPU.
struct MemoryLimit {
    Bytes size = 0;
    bool per_cpu = false;
};

std::optional<MemoryLimit> memory_limit(std::string_view per_node, std::string_view per_cpu)
{
    if (const Bytes size = memory_size(per_node); size > 0)
        return MemoryLimit{size, false};
    if (const Bytes size = memory_size(per_cpu); size > 0)
        return MemoryLimit{size, true};
    return std::nullopt;
}

std::map<std::string_view, std::vector<Node>> nodes_by_partition(std::string_view text)
{
    std::map<std::string_view, std::vector<Node>> nodes;
    for (const std::string_view line : split(text, '\n')) {
        Row row;
        take_line(line, row);
        const Bytes real = memory_size(get(row, "RealMemory"));
        const Node node{real - std::min(real, memory_size(get(row, "MemSpecLimit"))),
                        number(get(row, "CPUEfctv")).value_or(0), get(row, "AvailableFeatures"),
                        get(row, "Gres")};
        for (const std::string_view name : split(get(row, "Partitions"), ','))
            nodes[name].push_back(node);
    }
    return nodes;
}

// Under MaxMemPerCPU, Slurm adds CPUs to a job until they cover its memory.
void add_node(const Node& node, std::optional<std::uint32_t> cpu_limit, std::optional<MemoryLimit> limit,
              Partition& partition)
{
    const std::uint32_t cpus = std::min(node.cpus, cpu_limit.value_or(node.cpus));
    const Bytes memory =
        limit ? std::min(node.memory, limit->size * (limit->per_cpu ? cpus : 1)) : node.memory;
    if (cpus > partition.most_node_cpus.value_or(0))
        partition.most_node_cpus = cpus;
    if (memory > partition.most_memory.value_or(0))
        partition.most_memory = memory;
}

std::vector<NodeKind> kinds_among(const std::vector<Node>& nodes)
{
    std::map<std::pair<std::string_view, std::string_view>, std::uint32_t> counts;
    for (const Node& node : nodes)
        ++counts[{node.features, node.gres}];
    std::vector<NodeKind> kinds;
    for (const auto& [traits, count] : counts) {
        const auto features = split(traits.first, ',');
        kinds.push_back({count, Strings(features.begin(), features.end()), parse_gres(traits.second)});
    }
    return kinds;
}

Admission admission(std::string_view allowed, std::string_view denied)
{
    const auto listed = [](std::string_view text) {
        const auto names = split(text == "ALL" ? "" : text, ',');
        return Strings(names.begin(), names.end());
    };
    return {listed(allowed), listed(denied)};
}

} // namespace

std::vector<Partition> parse_partitions(std::string_view partitions, std::string_view nodes,
                                        const StringMap& settings)
{
    auto members = nodes_by_partition(nodes);
    const auto for_all = memory_limit(lookup(settings, "MaxMemPerNode"), lookup(settings, "MaxMemPerCPU"));
    std::vector<Partition> found;
    for (const std::string_view line : split(partitions, '\n')) {
        Row row;
        take_line(line, row);
        const std::string_view name = get(row, "PartitionName");
        const auto size = number(get(row, "TotalNodes"));
        if (!size || name.empty())
            continue;
        // A partition's limit sets the cluster's aside, even if it is higher.
        const auto own = memory_limit(get(row, "MaxMemPerNode"), get(row, "MaxMemPerCPU"));
        const auto limit = own ? own : for_all;
        found.push_back(
            {.name = std::string(name),
             .open =
                 get(row, "State") == "UP" && get(row, "RootOnly") != "YES" && get(row, "ReqResv") != "YES",
             .most_time = parse_duration(get(row, "MaxTime")),
             .fewest_nodes = number(get(row, "MinNodes")).value_or(0),
             .most_nodes = std::min(*size, number(get(row, "MaxNodes")).value_or(*size)),
             .size = *size,
             .cpus = number(get(row, "TotalCPUs")).value_or(0),
             .nodes = std::string(get(row, "Nodes")),
             .kinds = kinds_among(members[name]),
             .most_cpu_memory = limit && limit->per_cpu ? std::optional(limit->size) : std::nullopt,
             .accounts = admission(get(row, "AllowAccounts"), get(row, "DenyAccounts")),
             .qos = admission(get(row, "AllowQos"), get(row, "DenyQos")),
             .own_qos = std::string(get(row, "QoS"))});
        for (const Node& node : members[name])
            add_node(node, number(get(row, "MaxCPUsPerNode")), limit, found.back());
    }
    return found;
}

std::vector<Reservation> parse_reservations(std::string_view text)
{
    std::vector<Reservation> found;
    for (const std::string_view line : split(text, '\n')) {
        Row row;
        take_line(line, row);
        // One that floats never begins, and one of single cores leaves the rest of its nodes free.
        if (row.contains("ReservationName") && !row.contains("CoreIDs") &&
            !contains(get(row, "Flags"), "TIME_FLOAT"))
            found.push_back({std::string(get(row, "ReservationName")), std::string(get(row, "Nodes")),
                             moment(get(row, "StartTime")), moment(get(row, "EndTime"))});
    }
    return found;
}

} // namespace swhy::slurm
