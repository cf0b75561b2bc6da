#include "diagnose/warnings.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/casualties.h"
#include "diagnose/last_words.h"
#include "diagnose/log_ending.h"
#include "diagnose/masked_launch.h"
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
    for (const Failure& casualty : casualties_to_tell(story)) {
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

} // namespace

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
    if (auto unstarted = cause.kind == Kind::none ? unstarted_step(story) : std::nullopt)
        found.push_back(std::move(unstarted->warning));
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

} // namespace swhy
