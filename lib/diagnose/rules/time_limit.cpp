// A time limit, reached at work or in a stall.
#include "base/format.h"
#include "diagnose/ceiling.h"
#include "diagnose/programs.h"
#include "diagnose/rules/rules.h"
#include "diagnose/step_queue.h"
#include "diagnose/stops.h"
#include "diagnose/wording.h"

#include <algorithm>
#include <cmath>

namespace swhy::rules {
namespace {

std::optional<Seconds> time_limit(const Story& story, const Stop& stop)
{
    if (!stop.step.empty()) {
        const Launch* launch = story.launch_of(*story.step(stop.step).front());
        return launch ? launch->time_limit : std::nullopt;
    }
    return job_time_limit(story);
}

// The CPUs that were busy, on average, over the later half of each step's samples.
std::optional<double> busy_cpus(const Story& story)
{
    std::optional<double> cpus;
    for (const Record* record : story.with_other_parts()) {
        const auto& samples = record->activity.samples;
        const auto middle = std::find_if(samples.begin(), samples.end(), [&](const Sample& sample) {
            return sample.time_to_run() >= samples.back().time_to_run() / 2;
        });
        const Seconds span =
            middle == samples.end() ? 0 : samples.back().time_to_run() - middle->time_to_run();
        if (span > 0 && (stopped_at(*record) || record->is_batch()))
            cpus = cpus.value_or(0) + (samples.back().cpu - middle->cpu) / span;
    }
    return cpus;
}

std::string time_option(std::uint64_t minutes)
{
    return format("--time={}:{:02}:00", minutes / 60, minutes % 60);
}

// Twice the time, as far as Slurm would grant that. A step is bound by its job's time alone.
Strings advice_for_more_time(const Story& story, const Stop& stop, Seconds limit)
{
    const auto had = static_cast<std::uint64_t>(std::lround(limit / 60));
    const auto wanted = static_cast<std::uint64_t>(std::lround(limit / 30));
    const SlurmJob again =
        as_sent_again(story.slurm(), story.records.empty() ? nullptr : story.records.front());
    const auto own = stop.step.empty() ? place_in(story.evidence, again, again.partition) : std::nullopt;
    const auto ceiling = own ? ceiling_of(Need::time, again, *own) : std::nullopt;
    if (!own || !ceiling || ceiling->size >= wanted)
        return {format("{}{}, or save checkpoints. How long it needs is unknown.",
                       stop.step.empty() ? "" : "srun ", time_option(wanted))};

    Strings advice{is_worth_asking(ceiling->size, had)
                       ? format("{}, the most that {}, or save checkpoints. How long it needs is unknown.",
                                time_option(ceiling->size), ceiling->set_by)
                       : format("Save checkpoints, and go on in another job: {} at most {}.", ceiling->set_by,
                                format_duration(static_cast<Seconds>(ceiling->size) * 60))};
    if (const auto other =
            roomier_place(Need::time, again, own->policy, wanted, std::max(ceiling->size, had)))
        advice.push_back(
            format("Or {} {}, if {} suits you.", other->options, time_option(other->size), other->what));
    return advice;
}

bool is_at_prompt(const Stall& stall)
{
    return stall.process && is_shell_session(*stall.record) && is_shell(stall.process->program) &&
           (stall.process->wait == Wait::input || stall.process->wait == Wait::events);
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
    if (is_at_prompt(stall)) {
        finding.summary = "idle at a shell's prompt";
        finding.advice.emplace_back("A session's time runs whether or not it is used; `exit` ends it.");
        return finding;
    }
    // The command sleep is never at fault itself.
    const bool runs_sleep = stall.process->wait == Wait::timer && stall.process->program == "sleep";
    finding.summary = runs_sleep ? "stalled in sleep"
                                 : format("stalled with {} {}", stall.process->program, waiting_for(stall));
    finding.process = stall.process->program;
    finding.task = stall.record->is_batch() ? std::nullopt : stall.process->task;
    if (stall.step_denied && find_line(story, "Requested operation is presently disabled"))
        finding.advice.emplace_back("srun asked for its step while the job was suspended, and waits long "
                                    "before it asks again. Tell an admin.");
    else if (stall.step_denied)
        finding.advice.push_back(advice_for_denied_srun(story, *stall.record));
    else if (stall.process->wait == Wait::filesystem)
        finding.advice.push_back(
            format("Tell an admin that a filesystem hangs on {}.", stall.record->key.node));
    else if (runs_sleep)
        finding.advice.emplace_back("Find out why the job runs sleep for so long, or what it polls for.");
    else if (stall.process->wait == Wait::timer)
        finding.advice.push_back(
            format("Find out why {} sleeps for so long, or what it polls for.", stall.process->program));
    else
        finding.advice.push_back(
            format("Find out what {} waits for, and why it never comes.", stall.process->program));
    return finding;
}

Finding describe_time_limit(const Story& story, const Stop& stop)
{
    const auto limit = time_limit(story, stop);
    const std::string reached = format("Slurm ended {} at its time limit{}.", name_of_stopped(stop),
                                       limit ? " of " + format_duration(*limit) : "");
    const std::string limit_name =
        stop.step.empty() ? "time limit" : format("time limit of step {}", stop.step);
    if (story.stall) {
        Finding cause = describe_stall(story);
        cause.summary = format("{}, {}", limit_name, cause.summary);
        cause.evidence.push_back(reached);
        cause.advice.emplace_back(is_at_prompt(*story.stall) ? "For a longer session, give it more --time."
                                                             : "A longer time limit would not help.");
        return cause;
    }
    Finding cause = finding_of(story, stop, Kind::timeout_busy, limit_name + ", while it was working");
    const SlurmJob* job = story.slurm();
    if (const auto cpus = busy_cpus(story))
        cause.evidence.push_back(
            format("{} It was still computing or moving data, with {} on average.", reached,
                   *cpus < 0.05 ? "little use of the CPU" : format("{:.1f} CPUs busy", *cpus)));
    else if (job && job->cpu_time && job->elapsed.value_or(0) > 0) {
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
        if (const auto death = find_line(story, ": task");
            death && death->line().starts_with("srun: error: "))
            if (const auto end = find_line(story, "TIME LIMIT"); end && end->follows(*death)) {
                cause.evidence.push_back("Before that, " + death->quote());
                cause.advice.emplace_back("The other tasks may have waited for that one. Mend it first; with "
                                          "srun --kill-on-bad-exit, a step ends when a task fails.");
            }
        const bool has_no_output =
            job && job->from_controller() && !job->batch && story.evidence.logs.empty();
        cause.advice.emplace_back(
            has_no_output ? "If you still needed the allocation, ask for more --time."
                          : "See whether its output grew until the end. If so, it needs more time or "
                            "checkpoints; if not, find what it waited for.");
        return cause;
    }
    cause.advice =
        limit ? advice_for_more_time(story, stop, *limit) : Strings{"A longer --time, or save checkpoints."};
    note_waiting_steps(story, cause);
    return cause;
}

} // namespace swhy::rules
