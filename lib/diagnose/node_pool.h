// The nodes of a partition that could run a job.
#pragma once

#include "diagnose/evidence.h"

namespace swhy {

// By its features, GRES, CPUs and memory. Of Slurm's language for features, only "a&b" and "a|b" are known.
bool can_run(const NodeKind& kind, const SlurmJob& job);

class NodePool {
public:
    // Without those that the job excludes.
    NodePool(const SlurmJob& job, const Partition& partition);

    bool has(const std::string& node) const { return cpus_.contains(node); }
    void remove(const std::string& node) { cpus_.erase(node); }
    void keep_only(const Strings& nodes);
    // Takes away what running jobs hold.
    void occupy(const Amounts& busy_cpus);
    // It has every node that the job names, and enough nodes and CPUs.
    bool suffices() const;

private:
    struct Capacity {
        std::uint64_t free = 0;
        std::uint64_t with_memory = 0; // Under --mem-per-cpu, it may run out first.
    };

    const SlurmJob& job_;
    std::map<std::string_view, Capacity> cpus_;
};

} // namespace swhy
