#include "plugin/watcher_link.h"

#include "base/format.h"
#include "config/built_in.h"
#include "node/cgroup.h"
#include "node/mailbox.h"
#include "node/progress.h"
#include "node/tracer.h"
#include "plugin/brief_step.h"
#include "plugin/spank.h"

#include <algorithm>
#include <cstdlib>
#include <sys/syscall.h>
#include <unistd.h>

namespace swhy::plugin {
namespace {

// Meanwhile nothing samples the step, but the tracer and the cgroups miss nothing.
Seconds moment(std::size_t tasks)
{
    return std::min(0.2 + 0.025 * static_cast<Seconds>(tasks), 0.75);
}

// slurmstepd lends its effective ids to the user at times. Raw calls, since glibc's would act on its threads.
bool regain_root()
{
    return syscall(SYS_geteuid) == 0 ||
           (syscall(SYS_setresuid, 0, 0, 0) == 0 && syscall(SYS_setresgid, 0, 0, 0) == 0 &&
            syscall(SYS_setgroups, 0, nullptr) == 0);
}

Environment helper_environment()
{
    Environment environment{{"PATH", "/usr/local/bin:/usr/bin:/bin"}};
    for (const char* name : {"SLURM_CONF", "SLURM_CONF_SERVER"})
        if (const char* value = std::getenv(name))
            environment[name] = value;
    return environment;
}

} // namespace

Status WatcherLink::open(node::Handover step)
{
    auto ends = node::Channel::make_pair();
    if (!ends)
        return ends.error();
    step_ = std::move(step);
    environment_ = helper_environment();
    watchers_end_ = std::move(ends->second);
    own_end_ = std::move(ends->first);
    plan_ = Plan::later;
    due_ = Deadline(moment(0));
    return Done{};
}

void WatcherLink::start_timer()
{
    const std::lock_guard lock(mutex_);
    if (thread_ || plan_ == Plan::nothing)
        return;
    thread_ = Thread::start([this] { carry_out_plan(); });
    if (thread_)
        return;
    plan_ = Plan::nothing;
    watchers_end_ = {};
    slurm_info("swhy: no record of this step: cannot start a thread");
}

bool WatcherLink::tell(const node::Message& message)
{
    const std::lock_guard lock(mutex_);
    if (plan_ == Plan::held && step_.record.phase == Phase::ended)
        return false;
    if (plan_ != Plan::later)
        return own_end_.send(message);
    node::add_news(message, step_.record);
    if (!message.tasks.empty())
        step_.cgroups = message.cgroups;
    return true;
}

void WatcherLink::note_forked(std::size_t tasks)
{
    const std::lock_guard lock(mutex_);
    due_ = Deadline(moment(tasks));
}

bool WatcherLink::change_plan(Plan from, Plan to)
{
    const std::lock_guard lock(mutex_);
    if (plan_ != from)
        return false;
    plan_ = to;
    if (to == Plan::watcher || to == Plan::courier)
        changed_.notify_one();
    return true;
}

void WatcherLink::start_now()
{
    change_plan(Plan::later, Plan::watcher);
    start_timer();
}

bool WatcherLink::conclude(const Config& config)
{
    if (!change_plan(Plan::later, Plan::held))
        return false;
    const bool concluded = conclude_brief_step(config, watchers_end_, step_);
    if (!concluded)
        change_plan(Plan::held, Plan::watcher);
    return concluded;
}

void WatcherLink::close(Seconds patience)
{
    Plan plan = Plan::watcher; // It is still held only if conclude() threw.
    if (step_.record.phase == Phase::ended)
        plan = node::send_to_courier(serialize(step_)) ? Plan::nothing : Plan::courier;
    change_plan(Plan::held, plan);
    // A thread with nothing to do ends with slurmstepd.
    if (thread_ && plan != Plan::nothing)
        std::exchange(thread_, std::nullopt)->join_within(patience);
    own_end_ = {};
}

WatcherLink::Plan WatcherLink::await_plan()
{
    std::unique_lock lock(mutex_);
    while (plan_ == Plan::later || plan_ == Plan::held) {
        if (plan_ == Plan::held)
            changed_.wait(lock);
        else if (due_.passed())
            plan_ = Plan::watcher;
        else
            changed_.wait_for(lock, std::chrono::milliseconds(due_.milliseconds()));
    }
    return plan_;
}

void WatcherLink::carry_out_plan()
{
    const Plan plan = await_plan();
    if (plan == Plan::nothing)
        return;
    step_.slurm_commands = format("{}/bin", dir_name(dir_name(read_link("/proc/self/exe"))));
    const node::CgroupExit cgroups;
    const node::TracerExit tracer;
    const auto leave_job = [&] {
        if (!regain_root())
            return false;
        tracer.take();
        return cgroups.take();
    };
    const Status started = start_detached({.arguments = {format("{}/swhy-step", built_in::helper_folder)},
                                           .environment = environment_,
                                           .input = serialize(step_),
                                           .channel = plan == Plan::watcher ? watchers_end_.descriptor() : -1,
                                           .prepare = leave_job});
    watchers_end_ = {};
    // slurm_error() would reach the job's output.
    if (!started)
        slurm_info("swhy: no record of this step: %s", started.error().message.c_str());
}

} // namespace swhy::plugin
