#include "diagnose/aftermath.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/casualties.h"
#include "diagnose/failures.h"
#include "diagnose/last_words.h"
#include "diagnose/log_ending.h"
#include "diagnose/masked.h"
#include "diagnose/rules/network.h"
#include "diagnose/rules/rules.h"
#include "diagnose/rules/runtime.h"
#include "diagnose/stall.h"
#include "diagnose/stops.h"
#include "diagnose/wording.h"

#include <algorithm>
#include <csignal>
#include <set>

namespace swhy {
namespace {

constexpr std::size_t most_findings = 6;

bool is_slurms_doing(Kind kind)
{
    return name_of(kind).starts_with("cancel.") || name_of(kind).starts_with("timeout.") ||
           kind == Kind::oom_polled;
}

// Tasks that met the same fate.
struct Group {
    const Record* record = nullptr;
    Kind kind = Kind::task_exit;
    Seconds at = 0;
    std::vector<std::uint32_t> tasks;
    Strings nodes;
};

bool follows_another_part(const Story& story)
{
    return story.stop && failure_elsewhere_behind(story, *story.stop);
}

std::string stopped_by(const Story& story, const Record& record, const Finding& cause)
{
    if (cause.kind == Kind::cancel_wait_expired)
        return "srun --wait";
    const Launch* launch = story.launch_of(record);
    const bool after_failure = story.stop ? follows_another_part(story) : !is_slurms_doing(cause.kind);
    const bool srun_did_it = after_failure && launch && launch->kill_on_bad_exit;
    return srun_did_it ? "srun --kill-on-bad-exit" : "Slurm";
}

void add_task_fates(const Story& story, const Finding& cause, std::vector<Finding>& found)
{
    std::map<std::string, Group> groups;
    for (const Record* record : story.records)
        for (const Task& task : record->tasks) {
            const bool is_cause = cause.step == record->key.step && cause.task == task.id;
            if (record->is_batch() || cause.step != record->key.step || is_cause || !task.end ||
                !task.end->failed() || record->refusal)
                continue;
            const bool stopped = was_stopped_by_slurm(*record, *task.end);
            Group& group =
                groups[stopped ? "stopped by " + stopped_by(story, *record, cause) : how_it_ended(*task.end)];
            if (!group.record)
                group = {record, stopped ? Kind::task_killed : rules::kind_of_ending(*task.end),
                         story.timeline.at(*record, task.end->at)};
            group.tasks.push_back(task.id);
            group.nodes.push_back(record->key.node);
        }
    std::multimap<Seconds, Finding> in_time;
    for (const auto& [fate, group] : groups) {
        const char* verb = !fate.starts_with("stopped") ? "" : group.tasks.size() == 1 ? "was " : "were ";
        in_time.emplace(group.at,
                        finding_on(*group.record, group.kind, Confidence::confirmed,
                                   format("{} {}{}", task_list(group.tasks, group.nodes), verb, fate)));
    }
    for (auto& [at, finding] : in_time)
        found.push_back(std::move(finding));
}

// Where the cause is a process below a task or in another step: how the job then came to its end.
void add_later_ends(const Story& story, const Finding& cause, std::vector<Finding>& found)
{
    const auto tell = [&](const Failure& failure) {
        const bool named = failure.child && failure.child->program != "srun";
        const std::string who = named || !failure.record->is_batch()
                                    ? format("{} on {}", failure.program(), failure.record->key.node)
                                    : "the batch script";
        const Ending end = named ? failure.ending() : failure.task->end.value_or(Ending{});
        Finding finding = finding_of(failure, rules::kind_of_ending(end), Confidence::confirmed,
                                     format("{} {}", who, how_it_ended(end)));
        finding.evidence.push_back(failure_sentence(failure));
        found.push_back(std::move(finding));
    };
    const Death* culprit = story.first ? story.first->culprit() : nullptr;
    const bool oom = cause.kind == Kind::oom_limit || cause.kind == Kind::oom_node;
    if (story.first && story.first->inferred)
        for (const Failure& casualty : find_casualties(story))
            if (casualty.child != culprit && casualty.at > story.first->at && found.size() < 2)
                tell(casualty);
    for (const Failure& failure : story.failures) {
        const bool same_process =
            failure.culprit() == culprit || (oom && failure.culprit() && failure.culprit()->oom);
        const bool its_task = story.first && failure.task == story.first->task;
        if (failure.record->is_batch() ? cause.step != "batch" || (culprit && !same_process)
                                       : its_task && !same_process)
            tell(failure);
    }
}

// By its own cause, where the record of its step proves one.
Finding describe_survived(const Story& story, const Failure& failure)
{
    const Record& record = *failure.record;
    const Death* death = failure.culprit();
    const bool killed_for_memory = death ? death->oom : failure.ending().signal == SIGKILL;
    if (record.memory.oom_kills > 0 && (killed_for_memory || story.is_bystander(record))) {
        Finding finding =
            finding_of(failure, Kind::oom_limit, Confidence::confirmed,
                       format("{} ran out of memory on {}", failure.program(), record.key.node));
        if (!story.is_bystander(record))
            finding.evidence.push_back(format("The kernel killed it {}.", when(record, failure.ending().at)));
        return finding;
    }
    auto obstacle = failure.inferred ? std::nullopt : rules::proven_obstacle(story, failure);
    return obstacle ? std::move(*obstacle) : rules::describe_failure(story, failure);
}

void add_survived(const Story& story, const Finding& cause, std::vector<Finding>& found)
{
    const bool cause_is_sure = cause.kind != Kind::none && cause.confidence == Confidence::confirmed;
    const char* outcome =
        cause_is_sure && !story.running ? "this is not what ended the job" : "the job went on";
    std::set<std::string> told;
    const auto tell = [&](const Failure& failure, const std::string& topic) {
        if (told.size() >= most_findings || !told.insert(topic).second)
            return;
        Finding finding = describe_survived(story, failure);
        if (story.is_bystander(*failure.record))
            finding.evidence.push_back(format("Step {} was started from outside the job, with srun --jobid.",
                                              failure.record->key.step));
        else
            finding.passed_over = {finding.summary, finding.advice};
        finding.confidence = Confidence::confirmed;
        const bool ended_after_kill = name_of(cause.kind).starts_with("oom.") && story.first &&
                                      story.first->record->key.step == failure.record->key.step &&
                                      !failure.inferred;
        finding.summary += finding.kind == Kind::oom_limit && finding.kind == cause.kind
                               ? " too"
                               : format("; {}", ended_after_kill ? "the job ended on that" : outcome);
        if (const std::string& step = failure.record->key.step; step != story.evidence.only_step) {
            finding.advice.clear();
            if (!failure.record->is_batch() && !failure.inferred)
                finding.advice.push_back(format("`swhy {}.{}` says more.", story.evidence.job, step));
        }
        found.push_back(std::move(finding));
    };
    const bool stalled_elsewhere = cause.kind == Kind::timeout_stalled && story.stall &&
                                   std::ranges::count(story.other_parts, story.stall->record) > 0;
    for (const Failure& failure : story.failures)
        if (!failure.record->is_batch() && (stalled_elsewhere || cause.step != failure.record->key.step) &&
            !(story.stop && failure.at >= story.stop->at.value_or(1e18) - 1))
            tell(failure, failure.record->key.step);
    for (const Failure& casualty : find_casualties(story)) {
        const auto is_reported = [&](const Failure& failure) { return failure.child == casualty.child; };
        const bool after_cause = story.first && casualty.at >= story.first->at;
        if (!casualty.child->oom && !after_cause &&
            std::none_of(story.failures.begin(), story.failures.end(), is_reported))
            tell(casualty, casualty.child->program + casualty.record->key.node);
    }
    const bool job_went_on = cause.kind == Kind::none || !story.stop;
    // An abort that the log shows is told from its line.
    const bool abort_is_logged = job_went_on && !story.step_stops.empty() && mpi_abort_line(story);
    for (const Stop& stop : story.step_stops) {
        if (!job_went_on || cause.step == stop.step || told.size() >= most_findings)
            continue;
        auto abort = abort_is_logged ? std::nullopt : rules::aborted_in_silence(story, stop);
        if ((!abort && !is_worth_telling(story, stop)) || !told.insert(stop.step).second)
            continue;
        Finding finding = abort ? std::move(*abort) : rules::describe_stop(story_of_step(story, stop), stop);
        const auto is_guest = [&](const Record* record) { return story.is_bystander(*record); };
        if (std::ranges::none_of(story.step(stop.step), is_guest))
            finding.passed_over = {finding.summary};
        found.push_back(std::move(finding));
    }
}

// A `module load` or a `cd` that failed is often why a later program finds nothing.
void add_skipped_line(const Story& story, const Finding& cause, std::vector<Finding>& found)
{
    const bool may_follow = cause.kind == Kind::task_exit || name_of(cause.kind).starts_with("runtime.");
    const auto complaint = may_follow ? first_complaint_of_shell(story) : std::nullopt;
    const auto error = complaint ? last_error(story) : std::nullopt;
    if (!complaint || !error || (error->log == complaint->log && !error->follows(*complaint)))
        return;
    if (!complaint->is_quoted_in(cause.evidence))
        found.push_back({.kind = Kind::runtime_exec,
                         .confidence = Confidence::likely,
                         .summary = "an earlier line of the script failed, and it went on",
                         .evidence = {complaint->quote()},
                         .advice = {advice_on(story, *complaint)
                                        .value_or("If the script does not expect that, mend it first; `set "
                                                  "-e` stops at any line that is not guarded.")}});
}

// What Slurm and MPI say only in the log, and the job's exit code does not show.
void add_unnoticed(const Story& story, const Finding& cause, std::vector<Finding>& found)
{
    const auto add = [&](const std::optional<LogMatch>& line, const char* summary, const char* advice) {
        if (line && !line->is_quoted_in(cause.evidence))
            found.push_back({.kind = Kind::task_exit,
                             .confidence = Confidence::likely,
                             .summary = summary,
                             .evidence = {line->quote()},
                             .advice = {advice}});
    };
    add(find_line(story, "going to /tmp instead"), "Slurm could not enter the working folder, and used /tmp",
        "Relative paths then lead elsewhere. Submit from a folder that the nodes have, or mend --chdir.");
    add(find_line(story, "TaskEpilog failed"), "a task epilog failed",
        "Mend the script given to --task-epilog. If there is none, it is the site's: tell an admin.");
    if (cause.kind == Kind::none && !story.records.empty())
        add(find_line(story, format("Unable to create step for job {}:", story.records.front()->key.job)),
            "Slurm refused an srun its step",
            "That srun's program never ran. See whether the job's work is complete.");
    // With another code the job would have shown it, so that line is another job's. A rank that loses the
    // aborting one may give the job its own code first.
    const auto aborted = mpi_abort_line(story);
    if (aborted && !story.evidence.is_log_alone() && (cause.kind == Kind::none || rank_lost_a_peer(story)) &&
        (find_line(story, "with errorcode 0.") || find_line(story, " Errorcode: 0") ||
         find_line(story, "MPI_Abort(MPI_COMM_WORLD, 0)")))
        add(find_line(story, "MPI_ABORT was invoked").value_or(*aborted), "a rank aborted an MPI program",
            "See whether its work is complete. MPI_Abort with code 0 looks like success to Slurm.");
}

void add_notices(const Story& story, const Finding& cause, std::vector<Finding>& found)
{
    std::map<std::string, std::pair<Finding, Strings>> by_message;
    const auto add = [&](const Record& record, const Notice& notice) {
        auto& [finding, nodes] = by_message[notice.message];
        if (nodes.empty()) {
            finding = finding_on(record, notice.kind, Confidence::confirmed, "");
            if (!notice.advice.empty())
                finding.advice.push_back(notice.advice);
        }
        nodes.push_back(record.key.node);
    };
    for (const Record* record : story.records)
        for (const Notice& notice : record->warnings)
            // The runtimes' rules compare all nodes anew.
            if (notice.kind != Kind::runtime_mismatch && notice.kind != Kind::runtime_mpi &&
                notice.kind != cause.kind)
                add(*record, notice);
    for (auto& [message, entry] : by_message) {
        entry.first.summary =
            format("{}: {}", fold_hosts(entry.second),
                   message.ends_with('.') ? message.substr(0, message.size() - 1) : message);
        found.push_back(std::move(entry.first));
    }
}

Finding describe_running_stall(const Story& story)
{
    Finding finding = rules::describe_stall(story);
    const auto death = story.stall->dead_peer.empty() ? death_behind_stall(story) : std::nullopt;
    if (!death)
        return finding;
    finding.confidence = Confidence::likely;
    finding.summary = format("stalled since {} failed on {}", death->program(), death->record->key.node);
    finding.advice = {format("The rest probably wait for it. If so, `scancel {}` ends the job.",
                             story.evidence.whole_job())};
    if (!death->child && !death->record->is_batch())
        finding.advice.emplace_back("With srun --kill-on-bad-exit, a step ends when a task fails.");
    return finding;
}

std::string outcome_of(const Story& story, const std::vector<const Record*>& step)
{
    const auto any = [&](auto test) { return std::any_of(step.begin(), step.end(), test); };
    const auto in_phase = [&](Phase phase) {
        return any([&](const Record* record) { return record->phase == phase; });
    };
    if (any([](const Record* record) { return record->refusal.has_value(); }))
        return "refused";
    if (in_phase(Phase::unstarted))
        return "unstarted";
    if (in_phase(Phase::running) && story.running)
        return "running";
    if (any([](const Record* record) { return record->memory.oom_kills > 0; }) ||
        first_in_step(story, step.front()->key.step))
        return "failed";
    if (any([](const Record* record) { return stopped_at(*record).has_value(); }))
        return "stopped";
    return in_phase(Phase::lost) || in_phase(Phase::running) ? "lost" : "ok";
}

} // namespace

std::vector<Finding> consequences_of(const Story& story, const Finding& cause)
{
    std::vector<Finding> found;
    if (cause.kind == Kind::none || story.running)
        return found;
    add_task_fates(story, cause, found);
    if (!is_slurms_doing(cause.kind)) {
        add_later_ends(story, cause, found);
        if (story.stop && story.stop->step.empty())
            found.push_back(rules::describe_stop(story, *story.stop));
        else if (auto cut =
                     cause.step == "batch" && story.failed ? rules::script_ended_early(story) : std::nullopt)
            found.push_back(std::move(*cut));
    }
    found.resize(std::min(found.size(), most_findings));
    return found;
}

std::vector<Finding> warnings_beside(const Story& story, const Finding& cause)
{
    constexpr Seconds worth_telling = 10;
    std::vector<Finding> found;
    if (story.running) {
        found = rules::connection_trouble(story);
        if (story.stall && story.stall->duration >= worth_telling && found.empty())
            found.push_back(describe_running_stall(story));
    }
    if (auto lost = cause.kind == Kind::none && !story.running ? rules::lost_driver(story) : std::nullopt)
        found.push_back(std::move(*lost));
    add_skipped_line(story, cause, found);
    add_survived(story, cause, found);
    if (cause.kind == Kind::none)
        for (MaskedFailure& masked : masked_failures(story))
            found.push_back(std::move(masked.warning));
    if (auto earlier = earlier_failure(story, cause))
        found.push_back(std::move(*earlier));
    add_unnoticed(story, cause, found);
    for (Finding& finding : rules::runtime_warnings(story, cause))
        found.push_back(std::move(finding));
    add_notices(story, cause, found);
    found.resize(std::min(found.size(), 2 * most_findings));
    return found;
}

std::vector<StepOutcome> step_outcomes(const Story& story)
{
    std::vector<StepOutcome> outcomes;
    for (auto next = story.records.begin(); next != story.records.end();) {
        const Record& first = **next;
        StepOutcome outcome{first.key.step, first.is_batch() || first.command.empty()
                                                ? ""
                                                : std::string(base_name(first.command.front()))};
        std::vector<const Record*> step;
        Strings nodes;
        for (; next != story.records.end() && (*next)->key.step == first.key.step; ++next) {
            step.push_back(*next);
            nodes.push_back((*next)->key.node);
            outcome.elapsed = std::max(outcome.elapsed, (*next)->elapsed);
        }
        outcome.nodes = fold_hosts(std::move(nodes));
        outcome.outcome = outcome_of(story, step);
        outcome.start = story.timeline.at(first);
        outcomes.push_back(std::move(outcome));
    }
    return outcomes;
}

Strings missing_evidence(const Story& story, const Finding& cause)
{
    Strings missing = story.evidence.missing;
    // No log could change these.
    const bool settled = cause.confidence == Confidence::confirmed && cause.kind != Kind::task_exit &&
                         !is_slurms_doing(cause.kind);
    // The script's log says nothing of a part that ran no step.
    if (story.records.empty() ? story.script_elsewhere() != nullptr : settled)
        std::erase_if(missing, [](const std::string& gap) {
            return gap.starts_with("the log") && !contains(gap, "cannot be read");
        });
    const bool ran = story.slurm() && !story.slurm()->nodes.empty() && !story.running;
    if (ran && story.evidence.records.empty() && cause.kind != Kind::none)
        missing.push_back(
            format("the nodes' records: {}swhy was off there, or they have not arrived or were pruned",
                   story.slurm()->batch && story.other_parts.empty() ? "" : "it ran no step, "));
    if (lacks_failed_step(story))
        missing.emplace_back(
            "the records of the step that srun ran: swhy was off there, they have not arrived, or srun made "
            "a job of its own, as it does without SLURM_JOB_ID (`swhy list` then shows it)");
    std::map<std::string, Strings> nodes_by_gap;
    for (const Record* record : story.records) {
        for (const std::string& gap : record->missing)
            nodes_by_gap[gap].push_back(record->key.node);
        if (record->dropped_events > 0)
            nodes_by_gap["some of the tracer's events, which came too fast to keep"].push_back(
                record->key.node);
        if (record->memory.cgroup_version == 0 && !record->traced && !record->tasks.empty())
            nodes_by_gap["OOM kills, since the step has no memory cgroup"].push_back(record->key.node);
        if (record->phase == Phase::running && !story.running)
            nodes_by_gap["the end of a step, whose last record has not arrived"].push_back(record->key.node);
    }
    for (const auto& [gap, nodes] : nodes_by_gap)
        missing.push_back(format("{} ({})", gap, fold_hosts(nodes)));

    // Of a wide step, only nodes with something to say publish.
    constexpr std::uint32_t widest_in_full = 64;
    const auto step =
        cause.step && cause.kind != Kind::none ? story.step(*cause.step) : std::vector<const Record*>();
    if (!step.empty() && step.size() < step.front()->node_count &&
        step.front()->node_count <= widest_in_full) {
        Strings absent = expand_hosts(step.front()->step_nodes, widest_in_full);
        for (const Record* record : step)
            std::erase(absent, record->key.node);
        missing.push_back(format("records of step {} from {}", *cause.step,
                                 absent.empty() ? "some nodes" : fold_hosts(absent)));
    }
    if (const SlurmJob* job = story.slurm();
        cause.kind == Kind::cancel_requested && !(job && job->failed_without_nodes()) &&
        !follows_another_part(story) && !lost_its_dependency(story) && !missed_its_deadline(story)) {
        if (!job || !job->accounted)
            missing.emplace_back("who cancelled it: only slurmctld's log has that, unless Slurm's accounting "
                                 "knows the job");
        else if (job->state == "CANCELLED" && !job->cancelled_by)
            missing.emplace_back("who cancelled it: Slurm's accounting does not say, or not yet");
    }
    return missing;
}

} // namespace swhy
