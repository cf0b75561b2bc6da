#include "base/file.h"
#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/rules/rules.h"
#include "diagnose/stops.h"
#include "diagnose/wording.h"

namespace swhy::rules {
namespace {

// The script dealt with this step's failure, and went on to run a later one well.
bool was_outlived(const Story& story, const Record& record)
{
    const Record& last = *story.records.back();
    return !story.failed && last.key.step != record.key.step && !record.is_batch() && is_healthy(last) &&
           !story.stop;
}

// Slurm ended this step's srun with the script, and slurmstepd gives up on a step whose srun is gone.
bool was_left_behind(const Story& story, const Record& record)
{
    return story.batch() && record.output_problem.empty() && left_srun_behind(*story.batch(), record);
}

std::string_view reason_for(const Notice& refusal)
{
    if (refusal.kind == Kind::runtime_mismatch)
        return "a runtime is not as required";
    if (refusal.kind != Kind::net_no_interface)
        return "a requirement is not met";
    constexpr std::string_view unmatched = "no interface matches";
    return refusal.message.starts_with(unmatched) ? unmatched : "the request for a network is not valid";
}

Finding input_not_read(const Record& record)
{
    Finding cause =
        finding_on(record, Kind::storage_output, Confidence::confirmed, "the input file could not be read");
    cause.evidence = {format("On {}, {}.", record.key.node, record.input_problem),
                      format("So Slurm never started {}, and left no log.", step_name(record))};
    cause.advice = {"Give --input a file that you can read from the nodes."};
    return cause;
}

// Only some of an array's tasks ask the controller for their files. Of the others, none was looked at.
void admit_input(const SlurmJob* job, Finding& cause)
{
    if (!job || job->input == "/dev/null")
        return;
    if (job->input.empty()) {
        cause.advice.emplace_back("If it was given --input, that file may be at fault instead.");
        return;
    }
    cause.summary = "the input or the output file could not be opened";
    cause.evidence = {
        format("Slurm never started the batch script, as happens when it cannot read {} or make {}.",
               job->input, job->output)};
    cause.advice = {"Check that you can read the one, and write the other, from the nodes."};
}

} // namespace

std::optional<Finding> refused(const Story& story)
{
    const Record* first = nullptr;
    for (const Record* record : story.records) {
        const bool failed_elsewhere = story.first && !story.first->record->is_batch() &&
                                      story.first->record->key.step != record->key.step;
        if (!first && record->refusal && !was_outlived(story, *record) && !failed_elsewhere)
            first = record;
    }
    if (!first)
        return std::nullopt;
    std::map<std::string, Strings> nodes_by_message;
    Strings nodes;
    for (const Record* record : story.step(first->key.step))
        if (record->refusal) {
            nodes_by_message[record->refusal->message].push_back(record->key.node);
            nodes.push_back(record->key.node);
        }
    Finding cause =
        finding_on(*first, first->refusal->kind, Confidence::confirmed,
                   format("refused, since {} on {}", reason_for(*first->refusal), fold_hosts(nodes)));
    constexpr std::size_t most_lines = 3;
    for (const auto& [message, those] : nodes_by_message)
        if (cause.evidence.size() < most_lines)
            cause.evidence.push_back(format("{}: {}", fold_hosts(those), message));
    if (!first->refusal->advice.empty())
        cause.advice.push_back(first->refusal->advice);
    return cause;
}

std::optional<Finding> output_not_made(const Story& story)
{
    const char* advice = "Give --output a path that you can write to from the nodes. Before release 23.02, "
                         "Slurm makes no folders for it.";
    for (const Record* record : story.records) {
        if (record->phase != Phase::unstarted || was_outlived(story, *record) ||
            was_left_behind(story, *record))
            continue;
        if (!record->input_problem.empty())
            return input_not_read(*record);
        const SlurmJob* job = story.slurm();
        const std::string path =
            record->output.empty() && record->is_batch() && job ? job->output : record->output;
        Finding cause = finding_on(*record, Kind::storage_output, Confidence::confirmed,
                                   "the output file could not be made");
        if (!record->output_problem.empty())
            cause.evidence.push_back(format("On {}, {}.", record->key.node, record->output_problem));
        else if (record->output.empty() && !path.empty())
            cause.confidence = Confidence::likely;
        else {
            cause =
                finding_on(*record, Kind::unknown, Confidence::unknown,
                           format("Slurm could not start {} on {}", step_name(*record), record->key.node));
            cause.evidence.emplace_back("slurmstepd gave up before it started any task, as it does when it "
                                        "cannot open a file given to --input, --output or --error.");
            cause.advice.push_back(
                format("Check those paths; otherwise ask an admin to look in slurmd's log on {}.",
                       record->key.node));
            return cause;
        }
        cause.evidence.push_back(format("Slurm could not open {}, so it never started {}, and left no log.",
                                        path.empty() ? record->error_output : path, step_name(*record)));
        if (job && !job->work_dir.empty() && dir_name(path) == job->work_dir)
            cause.advice.emplace_back(
                "That is the job's working folder. Submit from one that you can write to from "
                "the nodes, or name one with --chdir.");
        cause.advice.emplace_back(advice);
        if (record->output_problem.empty())
            admit_input(job, cause);
        return cause;
    }
    // Slurm's mark for a batch step whose streams could not be set up.
    constexpr int launch_failure = 53;
    const SlurmJob* job = story.slurm();
    if (!story.records.empty() || !job || job->signal != launch_failure || !story.evidence.logs.empty())
        return std::nullopt;
    Finding cause{Kind::storage_output, Confidence::likely, "the output file could not be made"};
    cause.evidence.push_back(
        format("Slurm reports a launch failure (exit code 0:53), and there is no {}.",
               job->output.empty() || job->output_guessed ? "output file" : job->output));
    cause.advice.emplace_back(advice);
    admit_input(job, cause);
    return cause;
}

std::optional<Finding> prolog_failed(const Story& story)
{
    if (!story.first || !story.first->never_started())
        return std::nullopt;
    const Failure& failure = *story.first;
    const auto sites = find_line(story, "TaskProlog failed");
    const auto line = sites ? sites : find_line(story, "--task-prolog failed");
    if (!line && !failure.child)
        return std::nullopt;
    Finding cause = finding_of(failure, Kind::task_exit, line ? Confidence::confirmed : Confidence::likely,
                               "a task prolog failed" + on_node(story));
    cause.process.reset();
    if (failure.child)
        cause.evidence.push_back(failure_sentence(failure));
    if (const auto reason = find_line(story, "task_prolog can not be executed"); reason || line)
        cause.evidence.push_back((reason ? reason : line)->quote());
    cause.evidence.push_back(format("So Slurm never started {}.",
                                    failure.record->is_batch() ? "the batch script" : "the task's program"));
    cause.advice.emplace_back(
        sites ? "It is the site's TaskProlog. Tell an admin."
        : line
            ? "Mend the script given to --task-prolog."
            : "Mend the script given to --task-prolog. If there is none, it is the site's: tell an admin.");
    return cause;
}

std::optional<Finding> lost_step(const Story& story)
{
    if (story.stop && story.stop->kind == Kind::cancel_node_failure)
        return std::nullopt;
    for (const Record* record : story.records) {
        const Seconds at = story.timeline.at(*record, record->elapsed);
        const bool came_later = (story.first && story.first->at < at - 1) ||
                                (story.stop && story.stop->at && *story.stop->at < at - 1);
        if (record->phase != Phase::lost || came_later || was_outlived(story, *record))
            continue;
        const std::string& node = record->key.node;
        Finding cause = finding_on(*record, Kind::cancel_node_failure, Confidence::likely,
                                   format("Slurm lost the job on {}", node));
        cause.evidence.push_back(
            format("The record from {} breaks off {}: slurmstepd died, or the node went down.", node,
                   when(*record, record->elapsed)));
        for (const Death& death : record->deaths)
            if (!death.task && death.end.signal != 0) {
                cause = finding_on(*record, kind_of_ending(death.end), Confidence::confirmed,
                                   format("Slurm's own slurmstepd {} on {}", how_it_ended(death.end), node));
                cause.process = death.program;
                cause.evidence.push_back(format("slurmstepd (pid {}), which ran {}, {} {}.", death.pid,
                                                step_name(*record), how_it_ended(death.end),
                                                when(*record, death.end.at)));
                if (death.signal && death.signal->origin != Origin::kernel)
                    cause.evidence.push_back(format("The signal came from {}.", sender_of(*death.signal)));
            }
        cause.advice.push_back(
            format("Nothing points at your program. Submit again, and tell an admin about {}.", node));
        return cause;
    }
    return std::nullopt;
}

} // namespace swhy::rules
