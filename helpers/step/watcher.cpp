#include "helpers/step/watcher.h"

#include "record/names.h"
#include "runtime/launch.h"

#include <algorithm>
#include <poll.h>
#include <unistd.h>

namespace swhy::step {
namespace {

constexpr Seconds first_tick = 0.1;
constexpr Seconds eager_tick = 0.02;
constexpr Seconds first_sample = 0.5;
constexpr Seconds first_report = 2;
constexpr Seconds publish_patience = 0.7;

// Young steps change fast; old ones must not feel the watcher at all.
Seconds tick_interval(Seconds age)
{
    return std::clamp(age / 10, 0.05, 1.0);
}

Seconds sample_interval(Seconds age)
{
    return std::clamp(age / 20, 1.0, 20.0);
}

// Changes when a reader of the running job would want to know.
std::size_t count_news(const Record& record)
{
    std::size_t news = record.warnings.size() + record.memory.oom_kills + (record.refusal ? 1 : 0);
    for (const Task& task : record.tasks)
        news += task.end && task.end->failed() ? 1 : 0;
    for (const Death& death : record.deaths)
        news += is_violent(death) ? 1 : 0;
    for (const Connection& connection : record.network.connections)
        news += std::min(connection.failures, 16U) + (connection.pending_since ? 1 : 0) +
                (connection.last_connected ? 1 : 0);
    return news;
}

bool was_stopped(const Record& record)
{
    return record.slurm_signal ||
           std::any_of(record.tasks.begin(), record.tasks.end(),
                       [&](const Task& task) { return task.end && was_stopped_by_slurm(record, *task.end); });
}

} // namespace

Watcher::Watcher(node::Channel channel, node::Handover step)
    : channel_(std::move(channel)), config_(load_config(step.config_file)), origin_(step.origin),
      mode_(step.mode), runtime_check_(step.runtime_check), record_(std::move(step.record)),
      runtimes_(config_),
      sampler_(
          step.stepd, [this](std::string_view path) { return runtimes_.for_program(path) != nullptr; },
          [this](std::string_view path) { return runtime::is_telling_library(runtimes_, path); }),
      controller_(step.slurm_commands, step.user), inspector_(step.user, step.config_file),
      outlet_(config_, step.user), next_tick_(first_sample), next_sample_(first_sample),
      inspection_due_(record_.runtime.wants_inspection)
{
    if (record_.traced)
        tracer_.emplace(step.stepd, origin_);
    if (!record_.tasks.empty())
        find_cgroup(step.cgroups);
}

void Watcher::run()
{
    for (take_messages(); channel_ && !exiting_ && !all_tasks_ended(); take_messages()) {
        if (now() >= next_tick_)
            tick();
        else
            wait_for_news();
    }
    finish();
}

void Watcher::wait_for_news()
{
    pollfd ready[] = {{channel_.descriptor(), POLLIN, 0}, {oom_alarm_.get(), POLLIN, 0}};
    poll(ready, 2, Deadline(next_tick_ - now()).milliseconds());
    if (ready[1].revents == 0)
        return;
    char discarded[4096];
    if (read(oom_alarm_.get(), discarded, sizeof discarded) <= 0)
        oom_alarm_.reset();
    oom_.note_pressure(cgroup_);
    // On v2, plain reclaim rings the alarm too, many times a second.
    poll(ready, 1, 100);
}

void Watcher::find_cgroup(std::string_view membership)
{
    cgroup_ = node::StepCgroup(membership);
    cgroup_.read_limits(record_.memory);
    next_tick_ = first_tick;
}

void Watcher::take_messages()
{
    while (const auto message = channel_.receive(&batch_errors_)) {
        node::add_news(*message, record_);
        if (!message->tasks.empty())
            find_cgroup(message->cgroups);
        if (message->first_task) {
            inspection_due_ = inspection_due_ || record_.runtime.wants_inspection;
            if (!record_.warnings.empty())
                next_tick_ = 0;
            else if (!record_.runtime.runtimes.empty())
                next_tick_ = now() + eager_tick;
        }
        exiting_ = exiting_ || message->exit;
    }
}

void Watcher::observe()
{
    if (tracer_)
        tracer_->drain(record_);
    oom_.update(cgroup_, now(), record_);
}

bool Watcher::has_uninspected_news()
{
    const RuntimeFacts& facts = record_.runtime;
    for (; programs_seen_ < facts.programs.size(); ++programs_seen_) {
        if (runtime::is_runtime_program(runtimes_, facts.programs[programs_seen_])) {
            constexpr Seconds start_up = 3;
            inspection_due_ = true;
            eager_until_ = now() + start_up;
        }
    }
    inspection_due_ = inspection_due_ || libraries_seen_ != facts.libraries.size();
    libraries_seen_ = facts.libraries.size();
    return inspection_due_;
}

void Watcher::inspect()
{
    inspection_due_ = false;
    next_inspection_ = now() + std::clamp(now() / 2, 1.0, 60.0);
    std::vector<Notice> notices = inspector_.inspect(record_);
    const auto is_mismatch = [](const Notice& notice) { return notice.kind == Kind::runtime_mismatch; };
    if (runtime_check_ == RuntimeCheck::off) {
        std::erase_if(notices, is_mismatch);
        std::erase_if(record_.warnings, is_mismatch);
    }
    if (notices.empty() || mode_ != Mode::on)
        return;
    const auto mismatch = std::find_if(notices.begin(), notices.end(), is_mismatch);
    if (mismatch != notices.end() && runtime_check_ == RuntimeCheck::block &&
        record_.phase == Phase::running && !record_.refusal)
        record_.refusal = *mismatch;
    if (batch_errors_)
        inspector_.speak(record_, false, batch_errors_);
}

void Watcher::report_progress()
{
    const Seconds age = now();
    const Seconds since = age - last_report_;
    const std::size_t news = count_news(record_);
    const bool urgent =
        (reported_news_ == 0 && !record_.warnings.empty()) || (record_.refusal && !killed_step_);
    const bool due = last_report_ == 0
                         ? age >= first_report
                         : since >= std::clamp(age / 3, 10.0, 600.0) ||
                               (news != reported_news_ && since >= std::clamp(age / 20, 1.0, 30.0));
    if (!due && !urgent)
        return;
    last_report_ = age;
    reported_news_ = news;
    Record report = record_; // settle_endings() needs Slurm's own times.
    node::match_deaths_to_tasks(report);
    outlet_.save(report);
    outlet_.publish(report, report.refusal ? publish_patience : 0);
}

// An srun inside the job must not read the store: stuck there, it would drain the node. So the batch
// step's watcher looks for the warnings of new steps, a few times after each srun starts.
void Watcher::relay_warnings()
{
    constexpr Seconds first_look = 0.5;
    constexpr Seconds last_look = 10;
    const Seconds age = now();
    const auto started = sampler_.newest_start_of("srun");
    if (!batch_errors_ || store_hangs_ || !started || last_relay_ > *started + last_look)
        return;
    const Seconds pause = std::max({first_look, last_relay_ - *started, std::min(age / 10, 30.0)});
    if (age < *started + first_look || age < last_relay_ + pause)
        return;
    last_relay_ = age;
    // Publishing first shows that the store answers.
    store_hangs_ = !outlet_.publish(record_, publish_patience);
    if (!store_hangs_)
        inspector_.speak(record_, true, batch_errors_);
}

// Called once the refusal is published, since the kill looks like any other cancellation.
void Watcher::end_refused_step()
{
    const bool runs_elsewhere = record_.node_count > 1;
    if (!record_.refusal || std::exchange(killed_step_, true) || (all_tasks_ended() && !runs_elsewhere))
        return;
    // Every node of a wide step may refuse at the same moment.
    constexpr std::uint32_t spread = 1000;
    sleep_for(0.002 * (record_.node_index % spread));
    controller_.kill_step(record_.key);
}

void Watcher::tick()
{
    const Seconds age = now();
    record_.elapsed = age;
    next_tick_ = age + tick_interval(age);
    if (!std::exchange(begun_, true))
        outlet_.save(record_);
    if (record_.tasks.empty())
        return;
    if (!oom_alarm_ && record_.activity.samples.empty())
        oom_alarm_ = cgroup_.watch_for_oom();
    observe();

    // What the processes do while Slurm ends them would overwrite what they did before.
    constexpr Seconds longest_kill_wait = 300;
    const bool ending = record_.slurm_signal && age < record_.slurm_signal->at + longest_kill_wait;
    if (!ending && age >= next_sample_) {
        sampler_.sample(cgroup_, age, record_);
        next_sample_ = age + sample_interval(age);
    }
    else if (!ending && (age < eager_until_ || age < first_report))
        sampler_.scan_programs(cgroup_, age, record_);

    if (has_uninspected_news() && age >= next_inspection_)
        inspect();
    if (age < eager_until_)
        next_tick_ = age + eager_tick;
    report_progress();
    relay_warnings();
    end_refused_step();
}

void Watcher::complete_record()
{
    record_.elapsed = now();
    record_.phase = Phase::ended;
    if (!all_tasks_ended() && !exiting_) {
        record_.phase = Phase::lost;
        sleep_for(0.05); // A dying process closes its files before the tracer sees its end.
    }
    else if (record_.tasks.empty())
        record_.phase = Phase::unstarted;
    observe();
    node::settle_endings(record_);

    const bool stopped = was_stopped(record_);
    if (record_.is_batch() && all_tasks_ended() && !stopped) {
        record_.activity.leftovers = sampler_.leftovers(
            cgroup_, record_, [this](pid_t pid) { return tracer_ && tracer_->was_signalled(pid); });
        // What the script told to end may have ended meanwhile.
        observe();
        record_.slurm_signal.reset();
        node::add_missed_leftovers(record_);
    }
    // A batch step that never started learns its output file only from the controller.
    const bool needs_controller = stopped || (denied_srun(record_) && !is_healthy(record_)) ||
                                  (record_.phase == Phase::unstarted && record_.is_batch());
    if (record_.node_index == 0 && !record_.refusal && needs_controller)
        controller_.ask(outlet_.spool(), now(), record_);
    node::name_output_files(record_);
    if (has_uninspected_news() || (has_own_evidence(record_) && !record_.refusal))
        inspect();
}

void Watcher::await_exit()
{
    const Deadline deadline(10);
    while (channel_ && !exiting_ && !deadline.passed()) {
        pollfd ready{channel_.descriptor(), POLLIN, 0};
        poll(&ready, 1, deadline.milliseconds());
        take_messages();
    }
}

void Watcher::finish()
{
    complete_record();
    const bool has_last_words = batch_errors_ && (!is_healthy(record_) || ran_program(record_, "srun"));
    if (is_healthy(record_) && record_.warnings.empty() && !has_last_words) {
        channel_.reply(node::Reply::done);
        tracer_.reset();
        batch_errors_.reset();
        outlet_.publish_last(record_);
        return;
    }

    const bool store_answers = outlet_.publish(record_, publish_patience);
    channel_.reply(has_last_words ? node::Reply::wait_at_exit : node::Reply::done);
    tracer_.reset();
    end_refused_step();
    if (has_last_words) {
        // Slurm prints its own last lines before the exit hook.
        await_exit();
        inspector_.speak(record_, store_answers, batch_errors_);
        channel_.reply(node::Reply::done);
    }
    batch_errors_.reset();
    if (left_core(record_)) {
        inspector_.add_backtrace(record_);
        if (record_.backtrace)
            outlet_.publish(record_, 0);
    }
}

} // namespace swhy::step
