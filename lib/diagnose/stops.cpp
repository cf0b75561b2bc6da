#include "diagnose/stops.h"

#include "base/format.h"
#include "diagnose/failures.h"
#include "diagnose/log_ending.h"
#include "diagnose/log_line.h"
#include "diagnose/wording.h"
#include "record/names.h"

#include <algorithm>
#include <cmath>
#include <csignal>

namespace swhy {
namespace {

std::optional<Kind> kind_of_state(std::string_view state)
{
    if (state == "TIMEOUT" || state == "DEADLINE")
        return Kind::timeout_busy;
    if (state == "PREEMPTED")
        return Kind::cancel_preempted;
    if (state == "NODE_FAIL" || state == "BOOT_FAIL")
        return Kind::cancel_node_failure;
    if (state.starts_with("REQUEUE"))
        return Kind::cancel_requeued;
    return state == "CANCELLED" ? std::optional(Kind::cancel_requested) : std::nullopt;
}

// While a job is being ended, scontrol shows COMPLETING in place of the state that it ends in.
std::optional<Kind> kind_of_view(const Record& record)
{
    const ControllerView& view = *record.controller;
    if (view.state == "RUNNING" || view.state == "SUSPENDED")
        return view.preempted ? std::optional(Kind::cancel_preempted) : std::nullopt;
    if (view.reason == "TimeLimit" || view.reason == "DeadLine")
        return Kind::timeout_busy;
    if (view.reason == "NodeDown" || !view.failed_node.empty())
        return Kind::cancel_node_failure;
    if (view.preempted)
        return Kind::cancel_preempted;
    if (view.restarts > record.key.restart)
        return Kind::cancel_requeued;
    return view.state == "COMPLETING" ? Kind::cancel_requested : kind_of_state(view.state);
}

bool was_told_job_runs_on(const Record& record)
{
    return record.controller && record.controller->state == "RUNNING" && !record.controller->preempted;
}

// From "*** JOB 7 ON n1 CANCELLED AT ... DUE TO TIME LIMIT ***".
Kind kind_of_line(std::string_view line)
{
    return contains(line, "TIME LIMIT")     ? Kind::timeout_busy
           : contains(line, "PREEMPTION")   ? Kind::cancel_preempted
           : contains(line, "NODE FAILURE") ? Kind::cancel_node_failure
           : contains(line, "REQUEUE")      ? Kind::cancel_requeued
                                            : Kind::cancel_requested;
}

// A program that is told to end seldom runs short of memory over that, so this was a later attempt.
bool ran_short_after(const Story& story, const LogMatch& cancel)
{
    return std::any_of(story.matches.begin(), story.matches.end(), [&](const LogMatch& match) {
        const std::string_view kind = name_of(match.signature->kind);
        return match.follows(cancel) && kind.starts_with("oom.");
    });
}

// `step` is empty for the job's own line.
std::optional<LogMatch> cancel_line(const Story& story, std::string_view step)
{
    const std::string job = story.records.empty() ? "" : std::to_string(story.records.front()->key.job);
    auto line = find_line(story, step.empty()  ? format("*** JOB {}", job.empty() ? "" : job + " ")
                                 : job.empty() ? "*** STEP "
                                               : format("*** STEP {}.{} ", job, step));
    if (!line || !contains(line->line(), "CANCELLED"))
        return std::nullopt;
    // A requeued job may append to the output of its earlier attempts.
    constexpr std::size_t last_lines = 3;
    const bool restarted = (!story.records.empty() && story.records.front()->key.restart > 0) ||
                           (story.slurm() && story.slurm()->restarts > 0);
    const Kind kind = kind_of_line(line->line());
    if (kind == Kind::cancel_requested || kind == Kind::timeout_busy)
        return line;
    const bool is_old = restarted ? line->index + last_lines < line->log->lines.size()
                                  : story.evidence.is_log_alone() && ran_short_after(story, *line);
    return is_old ? std::nullopt : line;
}

// With no records: the line of a step that was cancelled, unless srun or MPI did that after a task's end.
std::optional<LogMatch> lone_step_line(const Story& story)
{
    const auto line = cancel_line(story, "any");
    if (!line || contains(line->line(), "TASK FAILURE") || find_line(story, "Terminating StepId") ||
        mpi_abort_line(story))
        return std::nullopt;
    const LogMatch* crash = closing_match(story, Kind::task_crash);
    return crash && line->follows(*crash) ? std::nullopt : line;
}

bool ended_with_denied_srun(const Story& story)
{
    constexpr Seconds passing_on = 3;
    const Seconds end = story.timeline.at(*story.batch(), story.script_end());
    const auto all = story.with_other_parts();
    return std::ranges::any_of(all, [&](const Record* record) {
        const Death* srun = denied_srun(*record);
        const auto is_its_step = [&](const Record* step) {
            return step->launch && step->launch->pid == srun->pid;
        };
        return srun && std::abs(end - story.timeline.at(*record, srun->end.at)) < passing_on &&
               std::ranges::none_of(all, is_its_step);
    });
}

// The records show that the job came to its end by itself, whatever Slurm calls it.
bool ended_by_itself(const Story& story)
{
    const auto cut_off = [](const Record* record) {
        return record->phase == Phase::running || record->phase == Phase::lost ||
               (stopped_at(*record) && !was_told_job_runs_on(*record));
    };
    if (const Record* batch = story.batch(); batch && batch->phase == Phase::ended && !stopped_at(*batch)) {
        if (ended_with_denied_srun(story))
            return false;
        const auto& left = batch->activity.leftovers;
        if (std::any_of(left.begin(), left.end(),
                        [](const Leftover& process) { return process.is_cut_short(); }))
            return true;
        // Slurm signals steps first, and the script may end over that before its own signal comes.
        return batch->traced && std::ranges::none_of(story.with_other_parts(), [&](const Record* record) {
                   return cut_off(record) && (record->node_index == 0 || !stopped_at(*record)) &&
                          !first_in_step(story, record->key.step);
               });
    }
    if (story.batch() || story.records.empty())
        return false;
    // srun gives a job up as CANCELLED when a task dies of a signal.
    const auto last = story.step(story.records.back()->key.step);
    const bool signalled_meanwhile =
        (cut_off(last.front()) || denied_srun(*last.front())) && reason_seen_by(*last.front());
    return first_in_step(story, last.front()->key.step).has_value() && !signalled_meanwhile &&
           !(story.slurm() && story.slurm()->state != "CANCELLED" && kind_of_state(story.slurm()->state));
}

// A script that runs `scontrol requeue` may reach its end before Slurm's signal reaches it.
std::optional<Stop> requeued_itself(const Story& story)
{
    if (story.slurm() || !story.batch() || !ran_program(*story.batch(), "scontrol"))
        return std::nullopt;
    const auto saw_requeue = [](const Record* record) {
        return reason_seen_by(*record) == Kind::cancel_requeued;
    };
    if (std::any_of(story.records.begin(), story.records.end(), saw_requeue))
        return Stop{Kind::cancel_requeued};
    const auto line = cancel_line(story, "");
    if (!line || kind_of_line(line->line()) != Kind::cancel_requeued)
        return std::nullopt;
    return Stop{Kind::cancel_requeued, Confidence::likely, "", {}, line->quote()};
}

// slurmstepd prints CANCELLED for any SIGTERM or SIGKILL, also for one that --signal or scancel --signal
// sent.
bool was_only_signalled(const Story& story)
{
    const Record* batch = story.batch();
    return batch && batch->traced && !story.evidence.superseded && was_told_job_runs_on(*batch) &&
           !story.match(Kind::oom_polled);
}

std::optional<Stop> from_controller(const Story& story)
{
    std::optional<Stop> stop;
    for (const Record* record : story.records) {
        const auto stopped = stopped_at(*record);
        const auto kind = stopped || denied_srun(*record) ? reason_seen_by(*record) : std::nullopt;
        if (!kind || (stop && stop->kind != Kind::cancel_requested))
            continue;
        // COMPLETING also follows a script's own end, when Slurm clears its steps away.
        const bool batch_ended_first = stopped && story.batch() && !stopped_at(*story.batch()) &&
                                       story.timeline.at(*story.batch(), story.script_end()) <
                                           story.timeline.at(*record, *stopped) + 0.05;
        if (*kind != Kind::cancel_requested || !batch_ended_first)
            stop = Stop{*kind};
    }
    return stop;
}

// Of several witnesses, a specific reason beats a plain cancellation or requeue.
void weigh_in(std::optional<Stop>& best, std::optional<Stop> other)
{
    const auto vagueness = [](Kind kind) {
        return kind == Kind::cancel_requested ? 2 : kind == Kind::cancel_requeued ? 1 : 0;
    };
    if (other && (!best || vagueness(other->kind) < vagueness(best->kind)))
        best = std::move(other);
}

bool is_over_its_memory(const Record* record)
{
    return record->memory.job_limit == 0 && record->memory.allocated > 0 &&
           record->memory.peak > record->memory.allocated;
}

void recognize_polled_kill(const Story& story, std::optional<Stop>& stop)
{
    if (!stop || stop->kind != Kind::cancel_requested)
        return;
    if (const LogMatch* line = story.match(Kind::oom_polled))
        stop = Stop{Kind::oom_polled, Confidence::likely, stop->step, stop->at, line->quote()};
    else if (story.evidence.logs.empty() &&
             std::any_of(story.records.begin(), story.records.end(), is_over_its_memory))
        stop->confidence = Confidence::likely;
}

// A task ended, and the rest were stopped as long after that as --wait says.
bool waited_out(const Story& story, const std::vector<const Record*>& step, Seconds stop_time)
{
    std::optional<Seconds> first_end;
    for (const Record* record : story.step_in_all_parts(step.front()->key.step))
        for (const Task& task : record->tasks)
            if (task.end && !was_stopped_by_slurm(*record, *task.end))
                first_end = std::min(first_end.value_or(stop_time), story.timeline.at(*record, task.end->at));
    const Launch* launch = story.launch_of(*step.front());
    if (!launch || launch->wait.value_or(0) == 0)
        return first_end && find_line(story, "srun: First task exited");
    // In a wide step, the node of a task that ended well leaves no record.
    const bool all_recorded = step.size() >= step.front()->node_count;
    return first_end ? std::abs(stop_time - *first_end - *launch->wait) <= 2 : !all_recorded;
}

std::optional<Stop> stop_of_step(const Story& story, const std::vector<const Record*>& step)
{
    const std::string& id = step.front()->key.step;
    std::optional<Seconds> at;
    const Signal* signal = nullptr;
    for (const Record* record : step)
        if (const auto stopped = stopped_at(*record)) {
            at = std::min(at.value_or(1e18), story.timeline.at(*record, *stopped));
            signal = record->slurm_signal ? &*record->slurm_signal : signal;
        }
    if (!at || first_in_step(story, id))
        return std::nullopt;
    const Launch* launch = story.launch_of(*step.front());
    if (waited_out(story, step, *at))
        return Stop{Kind::cancel_wait_expired,
                    launch && launch->wait ? Confidence::confirmed : Confidence::likely, id, at};

    std::optional<Stop> stop;
    if (signal)
        stop = Stop{Kind::cancel_requested, Confidence::likely, id, at,
                    format("Slurm sent {} to the tasks of step {}.", signal_name(signal->number), id)};
    if (stop && launch && launch->time_limit && step.front()->elapsed >= *launch->time_limit - 1)
        stop = Stop{Kind::timeout_busy, Confidence::likely, id, at,
                    format("Step {} had run for as long as its --time allows.", id)};
    if (const auto line = cancel_line(story, id))
        stop = Stop{kind_of_line(line->line()),
                    signal && step.size() >= step.front()->node_count ? Confidence::confirmed
                                                                      : Confidence::likely,
                    id, at, line->quote()};
    if (const SlurmJob* job = story.slurm())
        for (const SlurmStep& accounted : job->steps)
            if (accounted.step == id && (accounted.state == "TIMEOUT" || accounted.cancelled_by))
                weigh_in(stop, Stop{*kind_of_state(accounted.state == "TIMEOUT" ? "TIMEOUT" : "CANCELLED"),
                                    Confidence::confirmed, id, at});
    recognize_polled_kill(story, stop);
    return stop;
}

} // namespace

std::optional<LogMatch> find_line(const Story& story, std::string_view part)
{
    for (const LogTail& log : story.evidence.logs)
        for (std::size_t index = log.lines.size(); index-- > 0;)
            if (contains(log.lines[index], part) && author_of(log.lines[index]) != Author::swhy)
                return LogMatch{nullptr, &log, index};
    return std::nullopt;
}

bool lost_its_dependency(const Story& story)
{
    return story.records.empty() && story.slurm() && story.slurm()->reason == "DependencyNeverSatisfied";
}

bool missed_its_deadline(const Story& story)
{
    const SlurmJob* job = story.slurm();
    return story.records.empty() && job && job->state == "DEADLINE" && job->nodes.empty();
}

std::optional<Seconds> job_time_limit(const Story& story)
{
    for (const Record* record : story.records)
        if (record->controller && record->controller->time_limit)
            return record->controller->time_limit;
    return story.slurm() ? story.slurm()->time_limit : std::nullopt;
}

std::optional<Seconds> time_nearly_up(const Story& story, Seconds at)
{
    // Slurm may send the warning a minute early, and people ask for some minutes.
    const Seconds limit = job_time_limit(story).value_or(0);
    const Seconds left = limit - at;
    return limit > 0 && left > 0 && left <= std::max(limit / 10, std::min(limit, 420.0)) ? std::optional(left)
                                                                                         : std::nullopt;
}

std::optional<Seconds> stopped_at(const Record& record)
{
    if (record.traced)
        return record.slurm_signal ? std::optional(record.slurm_signal->at) : std::nullopt;
    std::optional<Seconds> first;
    for (const Task& task : record.tasks)
        if (task.end && was_stopped_by_slurm(record, *task.end))
            first = std::min(first.value_or(task.end->at), task.end->at);
    return first;
}

std::optional<Kind> reason_seen_by(const Record& record)
{
    return record.controller ? kind_of_view(record) : std::nullopt;
}

std::optional<Stop> find_job_stop(const Story& story)
{
    if (missed_its_deadline(story))
        return Stop{Kind::cancel_requested};
    if (ended_by_itself(story) && !story.evidence.superseded)
        return requeued_itself(story);
    const Record* batch = story.batch();
    const SlurmJob* job = story.slurm();
    std::optional<Stop> stop;
    if (const auto kind = job ? kind_of_state(job->state) : std::nullopt)
        stop = Stop{*kind == Kind::cancel_requested && job->preempted ? Kind::cancel_preempted : *kind};
    // Slurm's last word that a job completed or failed outweighs a glimpse of it.
    const bool denied = job ? (job->state == "COMPLETED" || job->state == "FAILED") && !job->preempted
                            : was_only_signalled(story);
    if (!denied)
        weigh_in(stop, from_controller(story));
    const bool signalled = batch && batch->slurm_signal;
    const auto job_line = cancel_line(story, "");
    if (const auto line = job_line || !story.records.empty() ? job_line : lone_step_line(story);
        line && !denied)
        weigh_in(stop, Stop{kind_of_line(line->line()),
                            signalled || stop ? Confidence::confirmed : Confidence::likely,
                            "",
                            {},
                            line->quote()});
    if (const auto line = story.records.empty() && !stop && (!job || job->state == "FAILED")
                              ? find_line(story, "srun: First task exited")
                              : std::nullopt)
        stop = Stop{Kind::cancel_wait_expired, Confidence::likely, "", {}, line->quote()};
    if (signalled && !job && !batch->controller)
        weigh_in(stop, Stop{Kind::cancel_requested,
                            Confidence::likely,
                            "",
                            {},
                            format("Slurm sent {} to the script; its reason is no longer known.",
                                   signal_name(batch->slurm_signal->number))});
    if (story.evidence.superseded && !ended_by_itself(story))
        weigh_in(stop, Stop{Kind::cancel_requeued});
    if (!stop)
        return stop;

    // The batch step's signal dates it; without one, the last step's.
    for (const Record* record : story.records)
        if (const auto at = stopped_at(*record); at && (record->is_batch() || !batch || !stopped_at(*batch)))
            stop->at = std::max(stop->at.value_or(0), story.timeline.at(*record, *at));
    for (const Record* record : story.records)
        if (const Death* srun = !stop->at && reason_seen_by(*record) ? denied_srun(*record) : nullptr)
            stop->at = story.timeline.at(*record, srun->end.at);
    recognize_polled_kill(story, stop);
    return stop;
}

bool is_worth_telling(const Story& story, const Stop& stop)
{
    const Record& last = *story.records.back();
    return stop.kind != Kind::cancel_requested ||
           (!story.batch() && !story.running && last.key.step == stop.step && last.slurm_signal &&
            last.slurm_signal->number == SIGTERM);
}

std::vector<Stop> find_step_stops(const Story& story)
{
    std::vector<Stop> stops;
    for (auto first = story.records.begin(); first != story.records.end();) {
        const auto last = std::find_if(first, story.records.end(), [&](const Record* record) {
            return record->key.step != (*first)->key.step;
        });
        if (auto stop = (*first)->is_batch() ? std::nullopt : stop_of_step(story, {first, last}))
            stops.push_back(std::move(*stop));
        first = last;
    }
    return stops;
}

} // namespace swhy
