#include "slurm/partitions.h"

#include "base/hostlist.h"
#include "slurm/amounts.h"
#include "slurm/jobs.h"
#include "slurm/row.h"

#include <algorithm>
#include <tuple>

namespace swhy::slurm {
namespace {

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

using Traits = std::tuple<std::uint32_t, Bytes, std::string_view, std::string_view>;

std::map<std::string_view, std::map<Traits, NodeKind>> kinds_by_partition(std::string_view text)
{
    std::map<std::string_view, std::map<Traits, NodeKind>> kinds;
    for (const std::string_view line : split(text, '\n')) {
        Row row;
        take_line(line, row);
        const Bytes real = memory_size(get(row, "RealMemory"));
        const Bytes memory = real - std::min(real, memory_size(get(row, "MemSpecLimit")));
        const std::uint32_t cpus = number(get(row, "CPUEfctv")).value_or(0);
        const std::string_view features = get(row, "AvailableFeatures");
        const std::string_view gres = get(row, "Gres");
        for (const std::string_view name : split(get(row, "Partitions"), ',')) {
            NodeKind& kind = kinds[name][{cpus, memory, features, gres}];
            if (kind.nodes.empty()) {
                const auto each = split(features, ',');
                kind = {{}, cpus, memory, Strings(each.begin(), each.end()), parse_gres(gres)};
            }
            kind.nodes.emplace_back(get(row, "NodeName"));
        }
    }
    return kinds;
}

// Under MaxMemPerCPU, Slurm adds CPUs to a job until they cover its memory.
void add_kind(NodeKind kind, std::optional<std::uint32_t> cpu_limit, std::optional<MemoryLimit> limit,
              Partition& partition)
{
    const std::uint32_t cpus = std::min(kind.cpus, cpu_limit.value_or(kind.cpus));
    const Bytes memory =
        limit ? std::min(kind.memory, limit->size * (limit->per_cpu ? cpus : 1)) : kind.memory;
    if (cpus > partition.most_node_cpus.value_or(0))
        partition.most_node_cpus = cpus;
    if (memory > partition.most_memory.value_or(0))
        partition.most_memory = memory;
    partition.kinds.push_back(std::move(kind));
}

Strings listed(std::string_view text)
{
    const auto names = split(text == "ALL" ? "" : text, ',');
    return {names.begin(), names.end()};
}

Admission admission(std::string_view allowed, std::string_view denied)
{
    return {listed(allowed), listed(denied)};
}

} // namespace

std::vector<Partition> parse_partitions(std::string_view partitions, std::string_view nodes,
                                        const StringMap& settings)
{
    auto members = kinds_by_partition(nodes);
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
             .whole_nodes = get(row, "OverSubscribe") == "EXCLUSIVE" || get(row, "Exclusive") == "NODE",
             .most_time = parse_duration(get(row, "MaxTime")),
             .fewest_nodes = number(get(row, "MinNodes")).value_or(0),
             .most_nodes = std::min(*size, number(get(row, "MaxNodes")).value_or(*size)),
             .size = *size,
             .cpus = number(get(row, "TotalCPUs")).value_or(0),
             .most_cpu_memory = limit && limit->per_cpu ? std::optional(limit->size) : std::nullopt,
             .accounts = admission(get(row, "AllowAccounts"), get(row, "DenyAccounts")),
             .qos = admission(get(row, "AllowQos"), get(row, "DenyQos")),
             .own_qos = std::string(get(row, "QoS"))});
        for (auto& [traits, kind] : members[name])
            add_kind(std::move(kind), number(get(row, "MaxCPUsPerNode")), limit, found.back());
    }
    return found;
}

void take_node_states(std::string_view nodes, Policy& policy)
{
    const Strings down_states{"DOWN", "DRAIN", "FAIL", "NOT_RESPONDING", "FUTURE"};
    const auto is_down = [&](std::string_view state) { return contains(down_states, state); };
    for (const std::string_view line : split(nodes, '\n')) {
        Row row;
        take_line(line, row);
        const std::string name(get(row, "NodeName"));
        if (const auto busy = number(get(row, "CPUAlloc")).value_or(0); busy > 0)
            policy.busy_cpus[name] = busy;
        const auto states = split(get(row, "State"), '+');
        if (std::none_of(states.begin(), states.end(), is_down))
            continue;
        // It is followed by "[root@1767000000]".
        const std::string_view reason = after(line, " Reason=");
        policy.down_nodes.emplace(name, reason.substr(0, reason.rfind(" [", reason.rfind('@'))));
        if (contains(get(row, "State"), "REBOOT") && get(row, "NextState") != "DOWN")
            policy.rebooting_nodes.push_back(name);
    }
}

std::vector<Reservation> parse_reservations(std::string_view text, const std::vector<Partition>& partitions)
{
    if (!contains(text, "ReservationName"))
        return {};
    std::map<std::string_view, std::uint64_t> cpus_by_node;
    for (const Partition& partition : partitions)
        for (const NodeKind& kind : partition.kinds)
            for (const std::string& node : kind.nodes)
                cpus_by_node[node] = kind.cpus;
    // Slurm 22.05 leaves out CoreIDs for some reservations of cores.
    const auto is_of_cores = [&](const Row& row) {
        std::uint64_t all = 0;
        for (const std::string& node : expand_hosts(get(row, "Nodes")))
            all += cpus_by_node.contains(node) ? cpus_by_node.at(node) : 0;
        const std::uint64_t held = amount_of(parse_tres(get(row, "TRES")), "cpu");
        return row.contains("CoreIDs") || (held > 0 && held < all);
    };
    std::vector<Reservation> found;
    for (const std::string_view line : split(text, '\n')) {
        Row row;
        take_line(line, row);
        // One that floats never begins.
        if (row.contains("ReservationName") && !contains(get(row, "Flags"), "TIME_FLOAT"))
            found.push_back({std::string(get(row, "ReservationName")), std::string(get(row, "Nodes")),
                             moment(get(row, "StartTime")), moment(get(row, "EndTime")),
                             listed(get(row, "Users")), listed(get(row, "Accounts")),
                             std::string(get(row, "PartitionName")), is_of_cores(row),
                             contains(get(row, "Flags"), "MAGNETIC"), contains(get(row, "Flags"), "FLEX")});
    }
    return found;
}

} // namespace swhy::slurm
