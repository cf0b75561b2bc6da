// Jobs and steps that Slurm ended, and who or what made it do so.
#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/casualties.h"
#include "diagnose/failures.h"
#include "diagnose/last_words.h"
#include "diagnose/log_ending.h"
#include "diagnose/log_line.h"
#include "diagnose/rules/network.h"
#include "diagnose/rules/rules.h"
#include "diagnose/stall.h"
#include "diagnose/step_queue.h"
#include "diagnose/stops.h"
#include "diagnose/wording.h"
#include "record/names.h"

#include <algorithm>
#include <csignal>

namespace swhy::rules {
namespace {

std::string after_how_long(const Story& story, const Stop& stop)
{
    const Seconds elapsed = stop.at.value_or(story.slurm() ? story.slurm()->elapsed.value_or(0) : 0);
    if (elapsed <= 0)
        return {};
    const Seconds suspended = stop.at ? suspended_since(story, 0) : 0;
    return format(" after {}{}", format_duration(elapsed),
                  suspended > 0 ? format(" ({} of it in suspension)", format_duration(suspended)) : "");
}

// People cancel a job because it hangs.
void add_what_came_before(const Story& story, const Stop& stop, Finding& cause)
{
    const std::vector<Finding> connections = connection_trouble(story);
    if (!connections.empty()) {
        cause.evidence.push_back(format("Before that, it {}. {}", connections.front().summary,
                                        connections.front().evidence.front()));
        cause.advice.insert(cause.advice.end(), connections.front().advice.begin(),
                            connections.front().advice.end());
    }
    else if (story.stall) {
        cause.evidence.push_back(stall_sentence(story, *story.stall));
        if (story.stall->step_denied)
            std::ranges::move(describe_stall(story).advice, std::back_inserter(cause.advice));
    }
    else if (stop.step.empty())
        note_waiting_steps(story, cause);
    std::vector<Failure> earlier = story.failures.empty() ? find_casualties(story) : story.failures;
    if (!earlier.empty() && earlier.front().at < stop.at.value_or(0) - 0.5 &&
        !(story.stall && !story.stall->dead_peer.empty()))
        cause.evidence.push_back("Before that, " + failure_sentence(earlier.front()));
}

void excuse_backtraces(const Story& story, Finding& cause)
{
    const auto cancel = find_line(story, "CANCELLED AT");
    if (!cancel)
        return;
    const Strings& lines = cancel->log->lines;
    const auto from = lines.begin() + static_cast<std::ptrdiff_t>(cancel->index);
    if (std::none_of(from + 1, lines.end(), is_the_jobs))
        return;
    const bool may_have_restarted = story.evidence.is_log_alone() && cause.kind != Kind::cancel_requested &&
                                    name_of(cause.kind).starts_with("cancel.");
    cause.evidence.emplace_back(may_have_restarted ? "What follows the CANCELLED line in the log is a "
                                                     "consequence of that, or a later attempt's output."
                                                   : "Errors and backtraces after the CANCELLED line in the "
                                                     "log are consequences of that, not causes.");
    if (const auto last = may_have_restarted ? last_error(story) : std::nullopt;
        last && last->follows(*cancel))
        cause.evidence.push_back("The last error there is: " + last->excerpt());
}

bool was_interrupted(const Story& story)
{
    return std::any_of(story.records.begin(), story.records.end(), [](const Record* record) {
        return record->slurm_signal && record->slurm_signal->number == SIGINT;
    });
}

struct Canceller {
    std::uint32_t uid = 0;
    std::string name; // Empty where accounting does not tell.
};

Canceller find_canceller(const Story& story, const Stop& stop)
{
    const SlurmJob* job = story.slurm();
    const auto named = [&](std::uint32_t uid, const std::string& name) {
        return Canceller{uid, !name.empty()                 ? name
                              : uid == 0                    ? "root"
                              : uid == story.evidence.owner ? "its owner"
                                                            : format("uid {}", uid)};
    };
    if (!job)
        return {};
    if (job->cancelled_by)
        return named(*job->cancelled_by, job->cancelled_by_name);
    for (const SlurmStep& step : job->steps)
        if (step.step == stop.step && step.cancelled_by)
            return named(*step.cancelled_by, step.cancelled_by_name);
    return {};
}

Finding missed_deadline(const Story& story, const Stop& stop)
{
    Finding cause = finding_of(story, stop, stop.kind, "it never started, and missed its --deadline");
    cause.evidence.emplace_back(
        "Slurm removed it from the queue once its time limit no longer fitted before the deadline.");
    cause.advice.emplace_back("Give a later --deadline, or a shorter --time or a --time-min.");
    return cause;
}

// Cancelling a step sends SIGKILL, so another signal is one that somebody chose.
std::optional<Finding> signalled_step(const Story& story, const Stop& stop)
{
    for (const Record* record : stop.step.empty() ? std::vector<const Record*>() : story.step(stop.step)) {
        const auto& view = record->controller;
        if (!record->slurm_signal || record->slurm_signal->number != SIGTERM || !view ||
            view->state != "RUNNING")
            continue;
        Finding cause =
            finding_of(story, stop, stop.kind, format("step {} was ended by Slurm's SIGTERM", stop.step));
        cause.evidence.push_back(format("Slurm sent it{}, as it does for --signal and for scancel --signal.",
                                        after_how_long(story, stop)));
        note_time_nearly_up(story, stop.at.value_or(0), cause);
        add_what_came_before(story, stop, cause);
        return cause;
    }
    return std::nullopt;
}

// Nothing waits for a step from `srun --jobid`. Its srun sees only that the job is being ended.
std::optional<Finding> outlasted_job(const Story& story, const Stop& stop)
{
    if (story.records.empty() || !std::ranges::all_of(story.records, &Record::is_guest))
        return std::nullopt;
    const Record* batch = story.batch();
    const bool job_was_over =
        batch ? batch->phase == Phase::ended && !stopped_at(*batch) &&
                    story.timeline.at(*batch, story.script_end()) <= stop.at.value_or(0) + 1
              : stop.step.empty() && !story.slurm();
    if (!job_was_over)
        return std::nullopt;
    Finding cause = finding_of(story, stop, stop.kind,
                               format("the job ended while step {} ran", story.records.back()->key.step));
    cause.confidence = Confidence::likely;
    cause.evidence.emplace_back("A job does not wait for a step that srun --jobid has started.");
    return cause;
}

// The script of a heterogeneous job takes the steps of every part with it.
std::optional<Finding> ended_with_script(const Story& story, const Stop& stop)
{
    constexpr Seconds together = 10;
    const Record* script = story.script_elsewhere();
    if (!script || !stop.at)
        return std::nullopt;
    const bool timed_out = reason_seen_by(*script) == Kind::timeout_busy;
    const Seconds end = story.timeline.at(*script, stopped_at(*script).value_or(script->elapsed));
    if (!(timed_out || story.script_elsewhere_left_srun()) || std::abs(end - *stop.at) > together)
        return std::nullopt;
    Finding cause = finding_of(story, stop, Kind::cancel_script_ended,
                               timed_out ? "ended when the script's part reached its time limit"
                                         : "ended when the script did");
    cause.evidence.push_back(
        format("The script, which runs in the first part, ended{}, and with it the steps of every part.",
               after_how_long(story, stop)));
    cause.advice.emplace_back(timed_out ? "Give the first part as much time as any other."
                                        : "End the script with `wait`.");
    return cause;
}

std::optional<Finding> stopped_for_another_part(const Story& story, const Stop& stop)
{
    const auto failure = failure_elsewhere_behind(story, stop);
    if (!failure)
        return std::nullopt;
    Finding cause = finding_of(story, stop, stop.kind,
                               format("step {} was stopped after {} failed on {}", stop.step,
                                      failure->program(), failure->record->key.node));
    cause.evidence.push_back("In another part, " + failure_sentence(*failure));
    return cause;
}

Finding requested(const Story& story, const Stop& stop)
{
    if (auto cause = stopped_for_another_part(story, stop))
        return std::move(*cause);
    if (auto cause = ended_with_script(story, stop))
        return std::move(*cause);
    if (missed_its_deadline(story))
        return missed_deadline(story, stop);
    if (auto cause = signalled_step(story, stop))
        return std::move(*cause);
    if (auto cause = outlasted_job(story, stop))
        return std::move(*cause);
    const Canceller by = find_canceller(story, stop);
    const bool known = !by.name.empty();
    const bool by_owner = by.uid == story.evidence.owner;
    const bool interrupted = was_interrupted(story) && !story.batch();
    const bool stranded = lost_its_dependency(story);
    const std::string who = interrupted ? " with Ctrl-C" : known ? " by " + by.name : "";

    Finding cause =
        finding_of(story, stop, Kind::cancel_requested,
                   stop.step.empty() ? "cancelled" + who : format("step {} was cancelled{}", stop.step, who));
    if (interrupted) {
        cause.confidence = Confidence::confirmed;
        cause.evidence.push_back(format("Slurm passed SIGINT to the tasks{}, as srun does on Ctrl-C.",
                                        after_how_long(story, stop)));
    }
    else if (known)
        cause.evidence.push_back(format("Slurm's accounting says that {} (uid {}) cancelled {}{}.", by.name,
                                        by.uid, name_of_stopped(stop), after_how_long(story, stop)));
    else if (stranded) {
        cause.summary = "cancelled, since a dependency has failed";
        if (story.slurm()->only_accounted())
            cause.confidence = Confidence::likely;
    }
    else if (story.evidence.is_log_alone() && !find_line(story, "*** JOB ")) {
        cause.summary = "a step was cancelled";
        cause.evidence.emplace_back("That comes of scancel, or of ending its srun, which a script may do on "
                                    "purpose. The log does not say that the job was cancelled.");
    }
    else
        cause.evidence.push_back(format("Somebody cancelled {}{}{}.", name_of_stopped(stop),
                                        after_how_long(story, stop),
                                        stop.step.empty() ? "" : ", with scancel or by ending its srun"));
    if (!stranded)
        add_unfinished_wait(story, cause);
    if (stranded) {
        cause.evidence.emplace_back("It could never have started: a job that it depends on did not end as "
                                    "--dependency requires.");
        cause.advice.push_back(dependency_advice(*story.slurm()));
    }
    else if (known && by.uid == 0 && !by_owner)
        cause.advice.emplace_back(
            "Ask an admin why: root may be a person, a site's script, or Slurm itself.");
    else if (!story.batch() && !story.records.empty() && !interrupted && (by_owner || !known) &&
             !story.script_elsewhere())
        cause.advice.emplace_back("If that was not meant: a terminal that closes ends its srun too. For work "
                                  "that must outlast one, use sbatch or tmux.");
    if (stop.step.empty() && story.script_succeeded())
        cause.evidence.emplace_back("The script exited with code 0 all the same.");
    add_what_came_before(story, stop, cause);
    return cause;
}

Strings failed_nodes(const Story& story, std::string& reason)
{
    const SlurmJob* job = story.evidence.slurm ? &*story.evidence.slurm : nullptr;
    if (job && !job->down_nodes.empty())
        reason = job->down_nodes.begin()->second;
    if (job && !job->failed_node.empty())
        return {job->failed_node};
    for (const Record* record : story.records)
        if (record->controller && !record->controller->failed_node.empty())
            return {record->controller->failed_node};
    if (const auto line = find_line(story, "Node failure on "))
        return expand_hosts(after(line->line(), "Node failure on ", " "), 1000);
    Strings nodes;
    for (const auto& [node, why] : job ? job->down_nodes : StringMap())
        nodes.push_back(node);
    // Slurm does not signal a node that it has given up, so that node's steps end late, or never.
    const bool inferred = nodes.empty();
    for (const Record* record : inferred ? story.records : std::vector<const Record*>())
        if (record->phase != Phase::ended ||
            (record->slurm_signal && story.stop->at &&
             story.timeline.at(*record, record->slurm_signal->at) > *story.stop->at + 2))
            nodes.push_back(record->key.node);
    return nodes;
}

Finding node_failure(const Story& story, const Stop& stop)
{
    std::string reason;
    const Strings nodes = failed_nodes(story, reason);
    const std::string which = nodes.empty() ? "one of its nodes" : fold_hosts(nodes);
    Finding cause = finding_of(story, stop, Kind::cancel_node_failure, which + " went down");
    if (!nodes.empty())
        cause.node = nodes.front();
    cause.evidence.push_back(format("Slurm ended the job{}, because {} failed or was taken out of service{}.",
                                    after_how_long(story, stop), which,
                                    reason.empty() ? "" : format(" (reason: {})", reason)));
    cause.advice.emplace_back(
        "Nothing points at your program. Submit again; with --requeue, Slurm does that by itself.");
    return cause;
}

Finding wait_expired(const Story& story, const Stop& stop)
{
    Finding cause = finding_of(story, stop, Kind::cancel_wait_expired,
                               "srun --wait ended the tasks that were still running");
    std::optional<Failure> first;
    for (const Record* record : story.step_in_all_parts(stop.step))
        for (const Task& task : record->tasks)
            if (task.end && (!first || story.timeline.at(*record, task.end->at) < first->at))
                first = Failure{record, &task, nullptr, nullptr, story.timeline.at(*record, task.end->at)};
    if (first)
        cause.evidence.push_back(format("{} srun killed the rest {} later.", failure_sentence(*first),
                                        format_duration(stop.at.value_or(0) - first->at)));
    if (first && first->ending().failed() && std::ranges::count(story.other_parts, first->record) > 0)
        cause.advice.push_back(format("That task ran in another part. `swhy {}` tells why it failed.",
                                      story.evidence.whole_job()));
    else
        cause.advice.emplace_back(
            "If the tasks are meant to end at different times, use --wait=0. If not, find "
            "out why that one ended early.");
    return cause;
}

// What became of a job that went back to the queue.
void add_fate_since(const Story& story, Finding& cause)
{
    const auto& job = story.evidence.slurm;
    if (!story.evidence.superseded || !job)
        return;
    if (job->state == "CANCELLED") {
        cause.summary += ", and then cancelled";
        cause.evidence.push_back(
            format("{} cancelled it after that, so it will not start again.",
                   job->cancelled_by_name.empty() ? "Somebody" : job->cancelled_by_name));
        cause.advice.clear();
    }
    else if (job->state == "PENDING" && contains(lower(job->reason), "held")) {
        cause.summary += ", and now on hold";
        cause.advice = {
            format("It waits until somebody runs `scontrol release {}`.", story.evidence.whole_job())};
    }
    else if (job->state == "PENDING" && cause.kind != Kind::cancel_requeued)
        cause.advice = {"It is back in the queue, and starts again from the top of its script."};
}

bool was_left_behind(const Story& story, const Stop& stop)
{
    return stop.kind == Kind::cancel_requested && !stop.step.empty() && story.batch() &&
           left_srun_behind(*story.batch(), *story.step(stop.step).front());
}

} // namespace

Finding describe_stop(const Story& story, const Stop& stop)
{
    Finding finding;
    switch (stop.kind) {
    case Kind::oom_polled:
        return describe_polled_kill(story, stop);
    case Kind::timeout_busy:
        return describe_time_limit(story, stop);
    case Kind::cancel_node_failure:
        return node_failure(story, stop);
    case Kind::cancel_wait_expired:
        return wait_expired(story, stop);
    case Kind::cancel_preempted:
        finding = finding_of(story, stop, stop.kind, "preempted");
        finding.evidence.push_back(
            format("Slurm ended the job{}, to give its nodes to a job of higher priority.",
                   after_how_long(story, stop)));
        finding.advice.emplace_back("Submit again, to a partition or QOS that is not preempted; or save "
                                    "checkpoints and use --requeue.");
        return finding;
    case Kind::cancel_requeued:
        finding = finding_of(story, stop, stop.kind, "requeued");
        finding.evidence.push_back(format("Slurm ended this attempt{}, and put the job back in the queue.",
                                          after_how_long(story, stop)));
        if (story.batch() && ran_program(*story.batch(), "scontrol"))
            finding.evidence.emplace_back("The script ran scontrol, so it may have asked for that itself.");
        else
            finding.advice.emplace_back(
                "It starts again from the top of its script. --no-requeue forbids that.");
        return finding;
    default:
        return requested(story, stop);
    }
}

std::optional<Finding> stopped(const Story& story)
{
    if (!story.stop)
        return std::nullopt;
    if (auto cause = was_left_behind(story, *story.stop) ? script_ended_early(story) : std::nullopt)
        return cause;
    if (auto cause = aborted_by_mpi(story, *story.stop))
        return cause;
    Finding cause = describe_stop(story, *story.stop);
    if (!story.stop->source.empty() && story.stop->confidence != Confidence::confirmed &&
        cause.kind != Kind::oom_polled)
        cause.evidence.push_back(story.stop->source);
    if (story.stop->confidence == Confidence::likely && cause.confidence == Confidence::confirmed &&
        !was_interrupted(story))
        cause.confidence = Confidence::likely;
    excuse_backtraces(story, cause);
    add_fate_since(story, cause);
    return cause;
}

} // namespace swhy::rules
