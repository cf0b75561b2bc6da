// A step that was cancelled because one of its ranks called MPI_Abort.
#include "base/format.h"
#include "diagnose/last_words.h"
#include "diagnose/log_ending.h"
#include "diagnose/log_line.h"
#include "diagnose/rules/rules.h"
#include "diagnose/stops.h"

#include <algorithm>
#include <cmath>

namespace swhy::rules {
namespace {

// A report of MPI_Abort next to this step's CANCELLED line. srun's word on how tasks ended, and swhy's, close
// what an earlier step or job wrote.
std::optional<LogMatch> abort_behind(const Story& story, const Record& step)
{
    const auto line = mpi_abort_line(story);
    const auto cancel =
        line ? find_line(story, format("*** STEP {}.{} ", step.key.job, step.key.step)) : std::nullopt;
    if (!cancel || cancel->log != line->log)
        return std::nullopt;
    const auto [first, last] = std::minmax(line->index, cancel->index);
    for (std::size_t index = first + 1; index < last; ++index) {
        const std::string& text = line->log->lines[index];
        // The aborting rank's report may come late, after srun's word on the others.
        if (author_of(text) == Author::swhy || contains(text, "*** STEP ") ||
            (cancel->follows(*line) && text.starts_with("srun: error: ")))
            return std::nullopt;
    }
    return line;
}

} // namespace

// Open MPI 5 under srun may print nothing. The rank that aborts then leaves, unsignalled, as the step is
// cancelled.
std::optional<Finding> aborted_in_silence(const Story& story, const Stop& stop)
{
    if (stop.kind != Kind::cancel_requested || !stop.at)
        return std::nullopt;
    for (const Record* record : story.step(stop.step)) {
        if (const Launch* launch = story.launch_of(*record); !launch || !launch->mpi.starts_with("pmix"))
            continue;
        const auto signalled = stopped_at(*record);
        for (const Task& task : record->tasks) {
            if (!task.end || task.end->failed() || (signalled && *signalled <= task.end->at) ||
                std::abs(story.timeline.at(*record, task.end->at) - *stop.at) > same_moment)
                continue;
            Finding cause{Kind::task_exit, Confidence::likely, "a rank aborted the MPI job", stop.step};
            cause.node = record->key.node;
            cause.task = task.id;
            cause.evidence.push_back(format("Task {} on {} exited with code 0 by itself just as step {} was "
                                            "cancelled. MPI_Abort with code 0 does that.",
                                            task.id, record->key.node, stop.step));
            cause.advice.emplace_back(
                "Unless somebody did cancel the step, look for that call in the program.");
            return cause;
        }
    }
    return std::nullopt;
}

// MPI has Slurm cancel the step, in its owner's name. No task has failed if the rank's code was 0, or if it
// was killed before it could exit.
std::optional<Finding> aborted_by_mpi(const Story& story, const Stop& stop)
{
    if (stop.kind != Kind::cancel_requested || stop.step.empty())
        return std::nullopt;
    const auto line = abort_behind(story, *story.step(stop.step).front());
    if (!line)
        return aborted_in_silence(story, stop);
    Finding cause{Kind::task_exit, Confidence::likely, "a rank aborted the MPI job", stop.step};
    cause.evidence.push_back(line->quote());
    if (const auto reason = words_before_abort(*line))
        cause.evidence.push_back(*reason);
    cause.evidence.push_back(format("MPI then has Slurm cancel the step, as it did step {}.", stop.step));
    cause.advice.push_back("The program chose to abort, so its own messages say why: " + line->log->path);
    return cause;
}

} // namespace swhy::rules
