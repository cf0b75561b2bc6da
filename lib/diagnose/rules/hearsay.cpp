// A task's failure that no record shows, as Slurm and the log tell it.
#include "base/format.h"
#include "diagnose/failures.h"
#include "diagnose/last_words.h"
#include "diagnose/log_ending.h"
#include "diagnose/rules/rules.h"
#include "diagnose/stops.h"
#include "diagnose/wording.h"

#include <csignal>

namespace swhy::rules {
namespace {

// Before Slurm 25.11, sacct takes 128 off the code by which a shell reports a signal.
bool may_stand_for_signal(const SlurmJob& job)
{
    const int code = job.exit_code;
    return job.only_accounted() &&
           (is_fault_signal(code) || code == SIGKILL || code == SIGPIPE || code == SIGTERM);
}

// The line on a death by a signal. After MPI_Abort, such lines are about the other ranks.
const LogMatch* death_line(const Story& story)
{
    if (const LogMatch* crash = closing_match(story, Kind::task_crash))
        return crash;
    return mpi_abort_line(story) ? nullptr : closing_match(story, Kind::task_killed);
}

Finding headline(const Story& story, const LogMatch* death)
{
    const SlurmJob* job = story.slurm();
    if (job && job->signal > 0 && job->signal < 32) {
        const Ending end{.signal = job->signal};
        return {kind_of_ending(end), is_fault_signal(end.signal) ? Confidence::confirmed : Confidence::likely,
                "it " + how_it_ended(end)};
    }
    if (death)
        return {death->signature->kind, Confidence::likely,
                death->signature->kind == Kind::task_crash ? "a program crashed"
                                                           : "a program was killed by a signal"};
    if (mpi_abort_line(story))
        return {Kind::task_exit, Confidence::likely, "a rank aborted the MPI job"};
    if (job && job->exit_code != 0)
        return {Kind::task_exit, Confidence::likely, format("it exited with code {}", job->exit_code)};
    if (const auto exit = find_line(story, "Exited with exit code "))
        return {Kind::task_exit, Confidence::likely,
                format("a task exited with code {}", after(exit->line(), "exit code ", " "))};
    if (closing_match(story, Kind::task_exit) || closing_report(story))
        return {Kind::task_exit, Confidence::likely, "a program ended with an error"};
    return {Kind::unknown, Confidence::unknown, "it failed, and the evidence does not say why"};
}

// What the program said of its end. One that is killed or faults says nothing.
std::optional<LogMatch> own_words(const Story& story, const LogMatch* death)
{
    if (death && !contains(lower(death->line()), "abort"))
        return std::nullopt;
    if (const auto error = last_error(story))
        return error;
    const LogMatch* known = death ? nullptr : closing_match(story, Kind::task_exit);
    return known ? std::optional(*known) : std::nullopt;
}

void add_advice(const LogMatch* death, Finding& cause)
{
    if (cause.kind == Kind::task_crash)
        cause.advice.emplace_back(
            "For a backtrace, build with -g, and run `ulimit -c unlimited` before you submit.");
    else if (death && contains(death->line(), "Killed"))
        cause.advice.emplace_back("The kernel sends SIGKILL for lack of memory, among other senders. Compare "
                                  "MaxRSS with ReqMem in sacct, before you ask for more.");
}

} // namespace

// A shell exits with 128 + N when its child died of signal N. So may a program, for reasons of its own.
std::optional<Finding> signal_by_convention(const Story& story, int code)
{
    const Ending end{.signal = code - 128};
    const bool watched =
        story.first && story.first->record->traced && story.first->record->dropped_events == 0;
    if (end.signal <= 0 || end.signal >= 32 || watched)
        return std::nullopt;
    const Kind kind = kind_of_ending(end);
    const LogMatch* line = closing_match(story, kind);
    if (!line && (kind != Kind::task_crash || !story.evidence.logs.empty()))
        return std::nullopt;
    Finding cause = finding_for(story, kind, Confidence::likely,
                                format("a program {}{}", how_it_ended(end), on_node(story)));
    cause.evidence.push_back(
        format("The exit code was {}, which is how a shell reports {}.", code, signal_name(end.signal)));
    if (line)
        cause.evidence.push_back(line->quote());
    return cause;
}

Finding failure_by_hearsay(const Story& story)
{
    const SlurmJob* job = story.slurm();
    if (auto cause = job ? signal_by_convention(story, job->exit_code) : std::nullopt)
        return *cause;
    const LogMatch* death = death_line(story);
    Finding cause = headline(story, death);
    // The line that made it look failed has convinced no rule.
    if (cause.kind == Kind::unknown && story.evidence.is_log_alone() && !find_line(story, "srun: error: "))
        return no_failure_in_log(story);
    for (const auto& line : {death ? std::optional(*death) : std::nullopt, own_words(story, death)}) {
        if (!line || contains(cause.evidence, line->quote()))
            continue;
        cause.evidence.push_back(line->quote());
        if (const auto reason = words_before_abort(*line))
            cause.evidence.push_back(*reason);
        if (line->line().starts_with("srun: error: ") && contains(line->line(), ": task"))
            cause.node = after(line->line(), "srun: error: ", ":");
    }
    if (job && !job->batch && job->name == "interactive" && job->exit_code != 0)
        cause.evidence.emplace_back(
            "salloc passes on the code of its command. A shell's is that of the last command typed.");
    if (job && may_stand_for_signal(*job))
        cause.evidence.push_back(format(
            "Accounting before Slurm 25.11 also shows {} for code {}, which is how a shell reports {}.",
            job->exit_code, job->exit_code + 128, signal_name(job->exit_code)));
    if (const auto own = story.records.empty() ? verdict_at_the_time(story) : std::nullopt)
        cause.evidence.push_back(own->quote());
    add_advice(death, cause);
    return cause;
}

std::optional<Finding> step_by_accounting(const Story& story)
{
    if (!story.evidence.is_of_one_step() || !story.records.empty() || !story.slurm())
        return std::nullopt;
    for (const SlurmStep& step : story.slurm()->steps) {
        const Ending end{.code = step.exit_code, .signal = step.signal};
        if (step.step != story.evidence.only_step || !end.failed())
            continue;
        Finding cause{kind_of_ending(end), Confidence::likely, "it " + how_it_ended(end), step.step};
        cause.evidence.push_back(format("Accounting has step {} as {}, with exit code {}:{}.", step.step,
                                        step.state, step.exit_code, step.signal));
        return cause;
    }
    return std::nullopt;
}

void admit_later_output(const Story& story, Finding& cause)
{
    constexpr std::size_t worth_telling = 3;
    if (!story.evidence.is_log_alone() || !story.failed || cause.kind == Kind::none ||
        find_line(story, "srun: error: ") || find_line(story, "slurmstepd"))
        return;
    const auto error = last_error(story);
    const auto last = last_line(story);
    if (error && last && error->is_quoted_in(cause.evidence) &&
        ordinary_lines_at_end(*error->log, error->index) >= worth_telling)
        cause.evidence.push_back(
            "More output follows, so the job may have got over that. Its last line is: " + last->excerpt());
}

Finding no_failure_in_log(const Story& story)
{
    const auto last = last_line(story);
    const auto& logs = story.evidence.logs;
    if (!logs.empty() && logs.front().lines.empty())
        return {Kind::none, Confidence::unknown, "the file is empty"};
    Finding cause{Kind::none, Confidence::unknown, "the log ends in no failure that swhy knows"};
    if (last)
        cause.evidence.push_back("Its last line is: " + last->excerpt());
    // The job seems to have gone on from this, but the reader can tell better.
    std::optional<LogMatch> earlier = last_error(story);
    for (const LogMatch& match : story.matches)
        if (match.signature->runtime.empty() && (!earlier || match.follows(*earlier)))
            earlier = match;
    if (earlier && last && last->follows(*earlier))
        cause.evidence.push_back("Earlier, it says: " + earlier->excerpt());
    return cause;
}

} // namespace swhy::rules
