// What a cluster lets one user's jobs have, as it is when the question is asked.
#pragma once

#include "base/environment.h"
#include "base/text.h"

#include <map>

namespace swhy {

// By Slurm's names, such as "cpu" and "gres/gpu". Memory is in MiB.
using Amounts = std::map<std::string, std::uint64_t, std::less<>>;

// The accounts or QOS that a partition takes. An empty list restricts nothing.
struct Admission {
    Strings allowed;
    Strings denied;
};

// Nodes that are alike in what a job may demand of them.
struct NodeKind {
    Strings nodes;
    std::uint32_t cpus = 0;
    Bytes memory = 0; // What each leaves to jobs.
    Strings features;
    Amounts gres; // Both "gpu" and "gpu:a100".
};

// The largest job that a partition takes. An absent limit is none.
struct Partition {
    std::string name;
    bool open = true;         // Up, shown to the user, and neither for root nor for reservations alone.
    bool whole_nodes = false; // It gives a job no less.
    std::optional<Seconds> most_time;
    std::uint32_t fewest_nodes = 0;
    std::uint32_t most_nodes = 0; // By its limit, or by its size.
    std::uint32_t size = 0;
    std::uint32_t cpus = 0;
    std::vector<NodeKind> kinds;
    // On one node, by its limit or by its largest.
    std::optional<std::uint32_t> most_node_cpus;
    std::optional<Bytes> most_memory;
    std::optional<Bytes> most_cpu_memory; // MaxMemPerCPU
    Admission accounts;
    Admission qos;
    std::string own_qos; // Its limits hold for every job here.
};

// One limit of a QOS or an association.
struct Limit {
    enum class Scope { job, node, least, user, account, group };
    // An amount; that times the minutes which running jobs have left; or times all minutes, past ones too.
    enum class Measure { amount, running_minutes, minutes };
    static constexpr std::string_view jobs = "jobs"; // As a resource. In minutes, it is wall time.
    static constexpr std::string_view submissions = "submissions"; // Jobs that wait or run.

    Scope scope = Scope::job;
    Measure measure = Measure::amount;
    std::string resource;
    std::uint64_t size = 0;
    std::uint64_t used = 0; // For Scope::account, see the next.
    Amounts used_by_account;
    std::uint64_t claimed = 0; // Of minutes, what running jobs may yet use.
};

struct Qos {
    std::string name;
    std::vector<Limit> limits;
    bool overrides_partition_qos = false;
    bool lifts_most_time = false; // A partition's, like the next two.
    bool lifts_most_nodes = false;
    bool lifts_fewest_nodes = false;
};

// An account, or the user's share in one.
struct Association {
    std::string account;
    bool personal = false;
    std::string partition; // Empty: any.
    std::string parent;    // Of an account.
    std::vector<Limit> limits;
    Strings qos; // That the user may choose.
};

struct Reservation {
    std::string name;
    std::string nodes;
    UnixMillis start = 0;
    UnixMillis end = 0;
    // Whoever it is for must be in each of these that is not empty.
    Strings users;
    Strings accounts;
    std::string partition;
    bool of_cores = false; // It leaves the rest of its nodes free.
    bool magnetic = false; // It takes their jobs unasked.
    bool flexible = false; // Its jobs may use other nodes too.
};

struct Policy {
    UnixMillis asked_at = 0;
    std::string cluster;
    std::string user;
    std::vector<Partition> partitions;
    StringMap down_nodes;         // And drained ones, with the reason given.
    Strings rebooting_nodes;      // Those of them that come back by themselves.
    Amounts busy_cpus;            // By node.
    bool enforces_limits = false; // If not, the next two are empty.
    std::vector<Qos> qos;
    std::vector<Association> associations;
    std::vector<Reservation> reservations;
};

// Null if there is none.
template <class Item>
const Item* find_by_name(const std::vector<Item>& items, std::string_view name)
{
    for (const Item& item : items)
        if (item.name == name)
            return &item;
    return nullptr;
}

inline std::uint64_t amount_of(const Amounts& amounts, std::string_view name)
{
    const auto found = amounts.find(name);
    return found == amounts.end() ? 0 : found->second;
}

} // namespace swhy
