// slurmstepd's side of swhy-step. Starting that costs more than all else that swhy does at a launch, so a
// thread does it, and only once the step has lasted a moment or gone wrong.
#pragma once

#include "base/thread.h"
#include "node/channel.h"
#include "node/handover.h"

#include <condition_variable>
#include <mutex>

namespace swhy::plugin {

// It must never be destroyed, since its thread may be stuck on the helper's filesystem.
class WatcherLink {
public:
    Status open(node::Handover step);
    // Best called after the last fork: until then slurmstepd changes its ids some twenty times, and glibc
    // stops every thread for each.
    void start_timer();

    // The only part that a forked task may use.
    const node::Channel& channel() const { return own_end_; }

    // For slurmstepd's own messages. Returns whether it was taken.
    bool tell(const node::Message& message);
    // The step's first moment begins anew, and is longer with each task, since Slurm takes time over each.
    void note_forked(std::size_t tasks);
    void start_now();
    // After the last task's end. Returns whether the record is complete without a watcher; if not, one is
    // on its way.
    bool conclude(const Config& config);
    // In the exit hook, which Slurm calls once it has told srun of the tasks' ends.
    void close(Seconds patience);

private:
    enum class Plan { later, held, watcher, courier, nothing };

    bool change_plan(Plan from, Plan to);
    Plan await_plan();
    void carry_out_plan();

    node::Handover step_;
    Environment environment_;
    node::Channel own_end_;
    node::Channel watchers_end_;
    std::optional<Thread> thread_;

    std::mutex mutex_;
    std::condition_variable changed_;
    Plan plan_ = Plan::nothing;
    Deadline due_{0};
};

} // namespace swhy::plugin
