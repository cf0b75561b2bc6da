#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/failures.h"
#include "diagnose/rules/network.h"
#include "diagnose/rules/rules.h"
#include "diagnose/stops.h"
#include "diagnose/wording.h"
#include "record/names.h"

#include <algorithm>
#include <cmath>
#include <csignal>

namespace swhy::rules {
namespace {

std::string subject(const Stop& stop)
{
    return stop.step.empty() ? "the job" : "step " + stop.step;
}

std::string after_how_long(const Story& story, const Stop& stop)
{
    const auto elapsed = stop.at ? stop.at : story.slurm() ? story.slurm()->elapsed : std::nullopt;
    return elapsed.value_or(0) > 0 ? format(" after {}", format_duration(*elapsed)) : "";
}

Finding begin(const Story& story, const Stop& stop, Kind kind, std::string summary)
{
    Finding finding{kind, stop.confidence, std::move(summary)};
    if (!stop.step.empty())
        finding.step = stop.step;
    else if (!story.batch() && !story.records.empty() && stopped_at(*story.records.back()))
        finding.step = story.records.back()->key.step;
    return finding;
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
    else if (story.stall)
        cause.evidence.push_back(stall_sentence(story, *story.stall));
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
    const auto is_the_jobs = [](const std::string& line) {
        return !trim(line).empty() && !line.starts_with("srun: ") && !line.starts_with("swhy: ") &&
               !contains(line, "CANCELLED AT");
    };
    if (std::any_of(from, lines.end(), is_the_jobs))
        cause.evidence.emplace_back("Errors and backtraces after the CANCELLED line in the log are "
                                    "consequences of that, not causes.");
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
            return named(*step.cancelled_by, "");
    return {};
}

Finding requested(const Story& story, const Stop& stop)
{
    const Canceller by = find_canceller(story, stop);
    const bool known = !by.name.empty();
    const bool by_owner = by.uid == story.evidence.owner;
    const bool interrupted = was_interrupted(story) && !story.batch();
    const std::string who = interrupted ? " with Ctrl-C" : known ? " by " + by.name : "";

    Finding cause =
        begin(story, stop, Kind::cancel_requested,
              stop.step.empty() ? "cancelled" + who : format("step {} was cancelled{}", stop.step, who));
    if (interrupted) {
        cause.confidence = Confidence::confirmed;
        cause.evidence.push_back(format("Slurm passed SIGINT to the tasks{}, as srun does on Ctrl-C.",
                                        after_how_long(story, stop)));
    }
    else if (known)
        cause.evidence.push_back(format("Slurm's accounting says that {} (uid {}) cancelled {}{}.", by.name,
                                        by.uid, subject(stop), after_how_long(story, stop)));
    else if (lost_its_dependency(story)) {
        cause.summary = "cancelled, since a dependency has failed";
        if (story.slurm()->only_accounted())
            cause.confidence = Confidence::likely;
    }
    else
        cause.evidence.push_back(format("Somebody cancelled {}{}{}.", subject(stop),
                                        after_how_long(story, stop),
                                        stop.step.empty() ? "" : ", with scancel or by ending its srun"));
    if (lost_its_dependency(story)) {
        cause.evidence.emplace_back("It could never have started: a job that it depends on did not end as "
                                    "--dependency requires.");
        cause.advice.push_back(dependency_advice(*story.slurm()));
    }
    else if (known && by.uid == 0 && !by_owner)
        cause.advice.emplace_back(
            "Ask an admin why: root may be a person, a site's script, or Slurm itself.");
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
    Finding cause = begin(story, stop, Kind::cancel_node_failure, which + " went down");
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
    Finding cause =
        begin(story, stop, Kind::cancel_wait_expired, "srun --wait ended the tasks that were still running");
    std::optional<Failure> first;
    for (const Record* record : story.step(stop.step))
        for (const Task& task : record->tasks)
            if (task.end && (!first || story.timeline.at(*record, task.end->at) < first->at))
                first = Failure{record, &task, nullptr, nullptr, story.timeline.at(*record, task.end->at)};
    if (first)
        cause.evidence.push_back(format("{} srun killed the rest {} later.", failure_sentence(*first),
                                        format_duration(stop.at.value_or(0) - first->at)));
    cause.advice.emplace_back("If the tasks are meant to end at different times, use --wait=0. If not, find "
                              "out why that one ended early.");
    return cause;
}

std::optional<Seconds> time_limit(const Story& story, const Stop& stop)
{
    if (!stop.step.empty()) {
        const auto& launch = story.step(stop.step).front()->launch;
        return launch ? launch->time_limit : std::nullopt;
    }
    for (const Record* record : story.records)
        if (record->controller && record->controller->time_limit)
            return record->controller->time_limit;
    return story.slurm() ? story.slurm()->time_limit : std::nullopt;
}

// The CPUs that were busy, on average, over the later half of each step's samples.
std::optional<double> busy_cpus(const Story& story)
{
    std::optional<double> cpus;
    for (const Record* record : story.records) {
        const auto& samples = record->activity.samples;
        const auto middle = std::find_if(samples.begin(), samples.end(), [&](const Sample& sample) {
            return sample.at >= samples.back().at / 2;
        });
        if (samples.size() > 1 && middle->at < samples.back().at &&
            (stopped_at(*record) || record->is_batch()))
            cpus = cpus.value_or(0) + (samples.back().cpu - middle->cpu) / (samples.back().at - middle->at);
    }
    return cpus;
}

Finding timed_out(const Story& story, const Stop& stop)
{
    const auto limit = time_limit(story, stop);
    const std::string reached = format("Slurm ended {} at its time limit{}.", subject(stop),
                                       limit ? " of " + format_duration(*limit) : "");
    const std::string limit_name =
        stop.step.empty() ? "time limit" : format("time limit of step {}", stop.step);
    if (story.stall) {
        Finding cause = describe_stall(story);
        cause.summary = format("{}, {}", limit_name, cause.summary);
        cause.evidence.push_back(reached);
        cause.advice.emplace_back("A longer time limit would not help.");
        return cause;
    }
    Finding cause = begin(story, stop, Kind::timeout_busy, limit_name + ", while it was working");
    const SlurmJob* job = story.slurm();
    if (const auto cpus = busy_cpus(story))
        cause.evidence.push_back(format(
            "{} It was still computing or moving data, with {:.1f} CPUs busy on average.", reached, *cpus));
    else if (job && job->cpu_time && job->elapsed) {
        cause.confidence = Confidence::likely;
        cause.evidence.push_back(
            format("{} Accounting shows {} of CPU time.", reached, format_duration(*job->cpu_time)));
        if (*job->cpu_time < working_cpu_share * *job->elapsed) {
            cause.kind = Kind::timeout_stalled;
            cause.summary = "time limit, while it was idle";
            cause.advice.emplace_back("Find what it waited for; a longer time limit is unlikely to help.");
            return cause;
        }
    }
    else {
        cause.confidence = Confidence::unknown;
        cause.summary = "time limit; whether it was working or stuck is unknown";
        cause.evidence.push_back(reached);
        return cause;
    }
    const long minutes = std::lround(limit.value_or(0) / 30);
    cause.advice.push_back(
        limit ? format("--time={}:{:02}:00, or save checkpoints. How long it needs is unknown.", minutes / 60,
                       minutes % 60)
              : "A longer --time, or save checkpoints.");
    return cause;
}

bool was_seen_only_dead(const Record& batch, const Leftover& process)
{
    return std::any_of(batch.deaths.begin(), batch.deaths.end(), [&](const Death& death) {
        return death.pid == process.pid && is_slurms_doing(death);
    });
}

bool was_left_behind(const Story& story, const Stop& stop)
{
    return stop.kind == Kind::cancel_requested && !stop.step.empty() && story.batch() &&
           left_srun_behind(*story.batch(), *story.step(stop.step).front());
}

bool launched_a_step(const Story& story, const Leftover& srun)
{
    return std::any_of(story.records.begin(), story.records.end(), [&](const Record* record) {
        return record->launch && record->launch->pid == srun.pid;
    });
}

} // namespace

Finding describe_stall(const Story& story)
{
    const Stall& stall = *story.stall;
    // Idleness is measured; that spinning is no work is inferred. Without the tracer, a death may lie behind
    // it.
    const bool sure = !stall.mpi_spinning && (!stall.record || stall.record->traced);
    Finding finding{Kind::timeout_stalled, sure ? Confidence::confirmed : Confidence::likely, "stalled"};
    finding.evidence.push_back(stall_sentence(story, stall));
    if (stall.record) {
        finding.step = stall.record->key.step;
        finding.node = stall.record->key.node;
    }
    if (!stall.process) {
        finding.summary += stall.dead_peer.empty() ? "" : " on a rank that had ended";
        return finding;
    }
    finding.summary = format("stalled with {} {}", stall.process->program, waiting_for(stall));
    finding.process = stall.process->program;
    finding.task = stall.record->is_batch() ? std::nullopt : stall.process->task;
    if (stall.step_denied)
        finding.advice.emplace_back(
            "Other steps hold the job's CPUs or memory. Do not start srun under srun; or pass --overlap, or "
            "give each step its share with --exact and --mem.");
    else if (stall.process->wait == Wait::filesystem)
        finding.advice.push_back(
            format("Tell an admin that a filesystem hangs on {}.", stall.record->key.node));
    else if (stall.process->wait == Wait::timer)
        finding.advice.push_back(
            format("Find out why {} sleeps for so long, or what it polls for.", stall.process->program));
    else
        finding.advice.push_back(
            format("Find out what {} waits for, and why it never comes.", stall.process->program));
    return finding;
}

Finding describe_stop(const Story& story, const Stop& stop)
{
    Finding finding;
    switch (stop.kind) {
    case Kind::oom_polled:
        return describe_polled_kill(story, stop);
    case Kind::timeout_busy:
        return timed_out(story, stop);
    case Kind::cancel_node_failure:
        return node_failure(story, stop);
    case Kind::cancel_wait_expired:
        return wait_expired(story, stop);
    case Kind::cancel_preempted:
        finding = begin(story, stop, stop.kind, "preempted");
        finding.evidence.push_back(
            format("Slurm ended the job{}, to give its nodes to a job of higher priority.",
                   after_how_long(story, stop)));
        finding.advice.emplace_back("Submit again, to a partition or QOS that is not preempted; or save "
                                    "checkpoints and use --requeue.");
        return finding;
    case Kind::cancel_requeued:
        finding = begin(story, stop, stop.kind, "requeued");
        finding.evidence.push_back(format("Slurm ended this attempt{}, and put the job back in the queue.",
                                          after_how_long(story, stop)));
        finding.advice.emplace_back("It starts again from the top of its script. --no-requeue forbids that.");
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
    Finding cause = describe_stop(story, *story.stop);
    if (!story.stop->source.empty() && story.stop->confidence != Confidence::confirmed &&
        cause.kind != Kind::oom_polled)
        cause.evidence.push_back(story.stop->source);
    if (story.stop->confidence == Confidence::likely && cause.confidence == Confidence::confirmed &&
        !was_interrupted(story))
        cause.confidence = Confidence::likely;
    excuse_backtraces(story, cause);
    return cause;
}

std::optional<Finding> script_ended_early(const Story& story)
{
    const Record* batch = story.batch();
    if (!batch)
        return std::nullopt;
    const bool cancels_its_steps = ran_program(*batch, "scancel");
    // An srun has a child of the same name, which no signal is ever sent to.
    const auto& leftovers = batch->activity.leftovers;
    const auto count_srun = [&](bool signalled) {
        return std::count_if(leftovers.begin(), leftovers.end(), [&](const Leftover& process) {
            // That child can outlast an srun that has finished, and its death looks the same.
            return process.program == "srun" && process.signalled == signalled &&
                   (!was_seen_only_dead(*batch, process) || launched_a_step(story, process));
        });
    };
    const bool steps_ran_on = !cancels_its_steps && count_srun(false) > count_srun(true);
    Strings left;
    for (const Leftover& process : leftovers)
        if (process.is_cut_short() && process.program != "srun" && left.size() < 3)
            left.push_back(format("{} (pid {})", process.program, process.pid));
    if (left.empty() && !steps_ran_on)
        return std::nullopt;

    // Only the tracer knows whether the script had already told them to end, and only until Slurm does.
    const bool sure =
        batch->traced && std::any_of(leftovers.begin(), leftovers.end(), [&](const Leftover& process) {
            return process.is_cut_short() && !was_seen_only_dead(*batch, process);
        });
    Finding cause =
        finding_on(*batch, Kind::cancel_script_ended, sure ? Confidence::confirmed : Confidence::likely,
                   "the script ended before its work did");
    for (const Record* record : steps_ran_on ? story.records : std::vector<const Record*>())
        if (record->node_index == 0 && !record->is_batch() && left.size() < 3 &&
            (stopped_at(*record) || record->phase == Phase::running))
            left.push_back(format("step {} ({})", record->key.step,
                                  record->command.empty() ? "srun" : base_name(record->command.front())));
    if (left.empty())
        left.emplace_back("srun");
    cause.evidence.push_back(format("The script reached its end after {}, while {} still ran in the "
                                    "background. Slurm then ended the job, and all that was left of it.",
                                    format_duration(story.script_end()), join_and(left)));
    cause.advice.emplace_back("Put `wait` at the end of the script.");
    return cause;
}

} // namespace swhy::rules
