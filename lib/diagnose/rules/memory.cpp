#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/failures.h"
#include "diagnose/last_words.h"
#include "diagnose/rules/memory_advice.h"
#include "diagnose/rules/rules.h"
#include "diagnose/stops.h"
#include "diagnose/wording.h"

#include <algorithm>
#include <csignal>

namespace swhy::rules {
namespace {

const Record* first_with_kill(const Story& story)
{
    const Record* first = nullptr;
    const auto time_of = [&](const Record* record) {
        return story.timeline.at(*record, record->memory.first_kill_at);
    };
    for (const Record* record : story.records)
        if (record->memory.oom_kills > 0 && !story.is_bystander(*record) &&
            (!first || time_of(record) < time_of(first)))
            first = record;
    if (!first)
        return nullptr;
    // Without the tracer, a kill is dated only when it is noticed.
    const Seconds margin = first->traced ? 1 : 3;
    const bool after_failure = story.first && story.first->at < time_of(first) - margin;
    const bool after_stop = first->slurm_signal && first->slurm_signal->at < first->memory.first_kill_at;
    return after_failure || after_stop ? nullptr : first;
}

void add_usage(const Record& record, Bytes limit, Finding& cause)
{
    const Memory& memory = record.memory;
    if (limit > 0 && memory.tmpfs >= limit / 10) {
        cause.evidence.push_back(format("{} of that was tmpfs or shared memory, such as files in /dev/shm, "
                                        "which counts as the job's memory.",
                                        format_size(memory.tmpfs)));
        if (memory.tmpfs >= limit / 3)
            cause.advice.emplace_back(
                "Keep scratch files on a disk and not in /dev/shm, or remove them sooner.");
    }
    if (limit > 0 && memory.cache >= limit / 10)
        cause.evidence.push_back(
            format("{} was file cache, which the kernel frees as it needs to.", format_size(memory.cache)));
    Strings largest;
    for (const Consumer& process : memory.largest)
        if (process.resident >= std::max(limit / 10, 4 * mebibyte) && process.program != "slurmstepd")
            largest.push_back(
                format("{} (pid {}, {})", process.program, process.pid, format_size(process.resident)));
    if (largest.size() > 1)
        cause.evidence.push_back(format("The largest processes were {}.", join_and(largest)));
}

// One rank that grows alone points at its data, not at the size of the request.
void compare_nodes(const Story& story, const Record& record, Bytes limit, Finding& cause)
{
    Strings also_killed;
    std::size_t modest = 0;
    const auto step = story.step(record.key.step);
    for (const Record* other : step) {
        if (other != &record && other->memory.oom_kills > 0)
            also_killed.push_back(other->key.node);
        modest += other != &record && other->memory.oom_kills == 0 && other->memory.peak > 0 &&
                          other->memory.peak < limit / 2
                      ? 1
                      : 0;
    }
    if (!also_killed.empty())
        cause.evidence.push_back(format("The same happened on {}.", fold_hosts(also_killed)));
    else if (modest > 0 && modest + 1 == step.size() && cause.task)
        cause.advice.push_back(format("Only {} came near the limit, so look at what task {} loads.",
                                      record.key.node, *cause.task));
}

// A script can get past a kill, as by a retry with less data, and fail of something else.
void add_later_failure(const Story& story, const Record& record, Finding& cause)
{
    const Death* later = story.first && !story.stop ? story.first->culprit() : nullptr;
    if (!later || later->oom || later->end.signal != 0 || later->end.code == 128 + SIGKILL ||
        (story.first->record->key.step == record.key.step && !record.is_batch()))
        return;
    const Seconds gap = story.first->at - story.timeline.at(record, record.memory.first_kill_at);
    if (gap <= script_reaction)
        return;
    cause.evidence.push_back(format("The job went on for {}, until {} {}.", format_duration(gap),
                                    story.first->program(), how_it_ended(later->end)));
    if (const auto error = own_error(story, *story.first))
        cause.evidence.push_back(error->quote());
    cause.advice.emplace_back("If that later failure does not follow from the kill, it needs mending too.");
}

Finding from_record(const Story& story, const Record& record)
{
    const Memory& memory = record.memory;
    const std::string& node = record.key.node;
    const bool unlimited = memory.job_limit == 0 && memory.step_limit == 0;
    const bool node_ran_short =
        memory.scope == OomScope::node || (memory.scope == OomScope::unknown && unlimited);
    // Slurm gives a step its job's limit unless srun asked for less.
    const bool step_limited =
        memory.scope == OomScope::step && memory.step_limit > 0 && memory.step_limit < memory.job_limit;
    const Bytes limit = step_limited || memory.job_limit == 0 ? memory.step_limit : memory.job_limit;
    Finding cause = finding_on(record, node_ran_short ? Kind::oom_node : Kind::oom_limit,
                               memory.scope == OomScope::unknown ? Confidence::likely : Confidence::confirmed,
                               node_ran_short ? format("{} itself ran out of memory", node)
                                              : format("out of memory on {}", node));
    std::string victim = "a process";
    std::string held;
    if (!memory.kills.empty()) {
        const OomKill& kill = memory.kills.front();
        victim = process_label(record, kill.program, kill.task, kill.pid);
        held = kill.resident > 0
                   ? format("{} held {} when it was killed.", kill.program, format_size(kill.resident))
                   : "";
        cause.process = kill.program;
        cause.task = record.is_batch() ? std::nullopt : kill.task;
    }
    const std::string killed = format("The kernel killed {} {}", victim, when(record, memory.first_kill_at));

    if (node_ran_short) {
        cause.evidence.push_back(format("{}: {} as a whole had no memory left.", killed, node));
        if (!held.empty())
            cause.evidence.push_back(held);
        cause.advice.emplace_back(
            unlimited
                ? "Slurm does not enforce memory limits here, so asking for more changes nothing by itself. "
                  "Use less memory, fewer tasks on each node, or a node of your own (--exclusive)."
                : format("The job was within its own limit, so more --mem would not help. Submit again, and "
                         "tell an admin about {}.",
                         node));
    }
    else {
        cause.evidence.push_back(format(
            "{}: the {} had reached its {} limit on {}. It needed more than that; how much is unknown.",
            killed, step_limited ? "step" : "job", format_size(limit), node));
        cause.advice = step_limited ? Strings{advice_for_step(story, record)}
                                    : advice_for_job(story, story.batch() ? *story.batch() : record, limit);
        add_usage(record, limit, cause);
        compare_nodes(story, record, limit, cause);
    }
    if (memory.oom_kills > 1)
        cause.evidence.push_back(
            format("In all, the kernel killed {} there.", format_count(memory.oom_kills, "process")));
    add_later_failure(story, record, cause);
    if (!story.failed && !story.stop && !story.running)
        cause.evidence.emplace_back("The job went on regardless, so its results may be incomplete.");
    return cause;
}

// Where no record counts the kill, Slurm may have.
std::optional<Finding> from_hearsay(const Story& story)
{
    const SlurmJob* job = story.slurm();
    const auto is_oom = [&](const SlurmStep& step) {
        return step.state == "OUT_OF_MEMORY" &&
               (!story.evidence.is_of_one_step() || step.step == story.evidence.only_step);
    };
    const auto step = job ? std::find_if(job->steps.begin(), job->steps.end(), is_oom)
                          : std::vector<SlurmStep>::const_iterator();
    const bool step_says = job && step != job->steps.end() && story.step(step->step).empty();
    const bool job_says = job && job->state == "OUT_OF_MEMORY" && story.records.empty();
    const auto lacks_nodes = [&](const Record* record) {
        return record->node_index == 0 && !is_healthy(*record) &&
               story.step(record->key.step).size() < record->node_count;
    };
    const bool unwitnessed =
        story.records.empty() ||
        (!story.first && std::any_of(story.records.begin(), story.records.end(), lacks_nodes));
    const LogMatch* line = unwitnessed ? story.match(Kind::oom_limit) : nullptr;
    if (!step_says && !job_says && !line)
        return std::nullopt;
    Finding cause{Kind::oom_limit, step_says || job_says ? Confidence::confirmed : Confidence::likely,
                  "out of memory"};
    if (step_says)
        cause.step = step->step;
    if (step_says || job_says)
        cause.evidence.push_back(format("Slurm saw the kernel kill a process of {} for lack of memory.",
                                        step_says ? "step " + step->step : "the job"));
    if (line)
        cause.evidence.push_back(line->quote());
    if (const auto task = find_line(story, ": Out Of Memory");
        task && task->line().starts_with("srun: error: "))
        cause.node = after(task->line(), "srun: error: ", ":");
    cause.advice.emplace_back(
        "Ask for more memory, with --mem or --mem-per-cpu. How much it needs is unknown.");
    return cause;
}

} // namespace

std::optional<Finding> out_of_memory(const Story& story)
{
    if (const Record* record = first_with_kill(story))
        return from_record(story, *record);
    return story.running ? std::nullopt : from_hearsay(story);
}

Finding describe_polled_kill(const Story& story, const Stop& stop)
{
    Finding cause{Kind::oom_polled, stop.confidence,
                  "Slurm ended it for using more memory than it asked for"};
    cause.evidence.push_back(stop.source);
    const auto by_peak = [](const Record* a, const Record* b) { return a->memory.peak < b->memory.peak; };
    const auto largest = std::max_element(story.records.begin(), story.records.end(), by_peak);
    if (largest == story.records.end()) {
        cause.advice.emplace_back("Ask for more memory, with --mem or --mem-per-cpu.");
        return cause;
    }
    const Record& record = **largest;
    cause.step = record.key.step;
    cause.node = record.key.node;
    if (record.memory.peak > record.memory.allocated)
        cause.evidence.push_back(format("It used at least {} on {}, and had asked for {}.",
                                        format_size(record.memory.peak), record.key.node,
                                        format_size(record.memory.allocated)));
    cause.advice = advice_for_peak(story, record);
    return cause;
}

} // namespace swhy::rules
