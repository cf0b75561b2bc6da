// Follows one step on one node, from slurmstepd's first message to its last or its death.
#pragma once

#include "helpers/step/inspector.h"
#include "helpers/step/outlet.h"
#include "node/channel.h"
#include "node/controller.h"
#include "node/handover.h"
#include "node/oom_watch.h"
#include "node/progress.h"
#include "node/sampler.h"
#include "node/tracer.h"
#include "runtime/table.h"

namespace swhy::step {

class Watcher {
public:
    Watcher(node::Channel channel, node::Handover step);
    void run();

private:
    Seconds now() const { return monotonic_now() - origin_; }
    bool all_tasks_ended() const { return node::all_tasks_ended(record_); }

    void wait_for_news();
    void take_messages();
    void find_cgroup(std::string_view membership);

    void tick();
    void observe();
    void inspect();
    bool has_uninspected_news();
    void report_progress();
    void relay_warnings();
    void end_refused_step();

    void finish();
    void complete_record();
    void await_exit();

    node::Channel channel_;
    const Config config_;
    const Seconds origin_;
    const Mode mode_;
    const RuntimeCheck runtime_check_;
    Record record_;

    runtime::Runtimes runtimes_;
    node::StepCgroup cgroup_;
    std::optional<node::Tracer> tracer_;
    node::OomWatch oom_;
    node::Sampler sampler_;
    node::Controller controller_;
    Inspector inspector_;
    Outlet outlet_;
    Fd oom_alarm_;
    Fd batch_errors_;

    bool exiting_ = false;
    bool killed_step_ = false;
    bool begun_ = false;
    Seconds next_tick_;
    Seconds next_sample_;
    Seconds eager_until_ = 0;
    Seconds next_inspection_ = 0;
    Seconds last_report_ = 0;
    Seconds last_relay_ = 0;
    bool store_hangs_ = false;
    std::size_t reported_news_ = 0;
    std::size_t programs_seen_ = 0;
    std::size_t libraries_seen_ = 0;
    bool inspection_due_;
};

} // namespace swhy::step
