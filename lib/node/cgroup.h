// A step's cgroups, v1 or v2. Their paths come from the kernel, since Slurm has renamed them.
#pragma once

#include "base/file.h"
#include "record/activity.h"

namespace swhy::node {

struct MemoryUse {
    Bytes anonymous = 0;
    Bytes tmpfs = 0;
    Bytes cache = 0; // Without tmpfs.
};

class StepCgroup {
public:
    StepCgroup() = default;
    // `membership` is a task's /proc/PID/cgroup.
    explicit StepCgroup(std::string_view membership, const std::string& root = "/sys/fs/cgroup");

    // 0 where the step has no memory cgroup.
    int version() const { return version_; }
    // Such as "/job_7/step_0": what the kernel's log has in the path of the step's processes.
    const std::string& name() const { return name_; }

    void read_limits(Memory& memory) const;
    MemoryUse step_use() const;
    MemoryUse job_use() const;
    std::uint32_t oom_kills() const;
    // Which limit was reached, as far as the cgroups' counters tell.
    OomScope oom_scope() const;
    // As Slurm suspends a step, where a cgroup tracks its processes.
    bool is_frozen() const;
    // Nothing where no cgroup tracks the step's processes.
    std::optional<std::vector<pid_t>> processes() const;

    // A descriptor that becomes readable when the step runs out of memory; read it to reset it.
    Fd watch_for_oom() const;

private:
    MemoryUse use(const std::string& folder) const;
    Bytes limit(const std::string& folder) const;

    int version_ = 0;
    std::string name_;
    std::string job_;
    std::string step_; // Where the step's limit is set.
    std::string tracker_;
};

// The way out of Slurm's job cgroups, where a helper would be charged to the job, killed with it, or drain
// the node.
class CgroupExit {
public:
    // From the cgroups of the calling thread.
    CgroupExit();
    CgroupExit(std::string_view membership, const std::string& root);

    // Moves the calling process, which must have one thread. Allocates nothing, and sets errno.
    bool take() const;

private:
    std::vector<Strings> doors_; // For each hierarchy, the files to try in turn.
};

} // namespace swhy::node
