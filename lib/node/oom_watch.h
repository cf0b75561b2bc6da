// Joins three witnesses of an OOM kill: the cgroup counts it, and the tracer and the kernel's log name the
// victim.
#pragma once

#include "node/cgroup.h"
#include "node/kernel_log.h"
#include "record/record.h"

namespace swhy::node {

class OomWatch {
public:
    // The step is at its limit right now. A script may remove its files a moment after the kill.
    void note_pressure(const StepCgroup& cgroup);
    // Brings record.memory up to date.
    void update(const StepCgroup& cgroup, Seconds now, Record& record);

private:
    KernelLog log_;
    std::vector<OomReport> reports_;
    std::optional<MemoryUse> under_pressure_;
};

// Adds the kills that `reports` and the tracer's deaths show for this step, up to the cgroup's count.
void name_oom_victims(const std::vector<OomReport>& reports, const std::string& cgroup_name, Seconds now,
                      Record& record);

} // namespace swhy::node
