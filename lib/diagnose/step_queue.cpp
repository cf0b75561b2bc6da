#include "diagnose/step_queue.h"

#include "base/format.h"
#include "diagnose/stops.h"

#include <algorithm>
#include <limits>
#include <set>

namespace swhy {
namespace {

using Records = std::vector<const Record*>;

// Any srun waits a moment, for slurmctld or for the end of the step before it.
Seconds shortest_wait(const Story& story, const Records& records)
{
    Seconds length = 0;
    for (const Record* record : records)
        length = std::max(length, story.timeline.at(*record, record->elapsed));
    return std::clamp(length / 20, 5.0, 600.0);
}

Records steps_of(const Story& story)
{
    Records steps = story.with_other_parts();
    std::erase_if(steps, [](const Record* record) { return record->is_batch(); });
    return steps;
}

bool lasted_to_the_end(const Record& record)
{
    return record.is_batch() || record.phase == Phase::running || stopped_at(record);
}

struct Waits {
    std::size_t count = 0;
    Seconds longest = 0;
    bool may_be_more = false; // A record keeps only some of many processes.

    void add(Seconds waited)
    {
        ++count;
        longest = std::max(longest, waited);
    }
    std::string length() const { return (count > 1 ? "up to " : "") + format_duration(longest); }
};

Waits unfinished_waits(const Story& story, const Records& records, Seconds shortest)
{
    Waits waits;
    for (const Record* record : records) {
        const Activity& seen = record->activity;
        for (const ProcessState& process : seen.processes)
            if (const Seconds waited = seen.seen_at - process.last_cpu;
                lasted_to_the_end(*record) && waited >= shortest && waits_for_step(story, *record, process)) {
                waits.add(waited);
                waits.may_be_more |= seen.process_count > seen.processes.size();
            }
    }
    return waits;
}

// srun also waits for its --prolog and for a slow slurmctld, so another step must have ended meanwhile.
Waits finished_waits(const Story& story, const Records& steps, Seconds shortest)
{
    std::set<Seconds> ends;
    for (const Record* step : steps)
        if (step->phase != Phase::running)
            ends.insert(story.timeline.at(*step, step->elapsed));
    Waits waits;
    std::set<std::int32_t> sruns;
    for (const Record* step : steps) {
        const Seconds waited = step->launch ? step->launch->waited.value_or(0) : 0;
        const Seconds start = story.timeline.at(*step);
        const auto end = ends.lower_bound(start - waited + same_moment);
        if (waited >= shortest && end != ends.end() && *end <= start + same_moment &&
            sruns.insert(step->launch->pid).second)
            waits.add(waited);
    }
    return waits;
}

bool two_shared_a_node(const Story& story, Records steps)
{
    constexpr Seconds handover = 2;
    std::ranges::sort(steps, {}, [&](const Record* step) { return story.timeline.at(*step); });
    std::map<std::string_view, Seconds> busy_until;
    for (const Record* step : steps) {
        Seconds& until = busy_until[step->key.node];
        if (until > story.timeline.at(*step) + handover)
            return true;
        until = step->phase == Phase::running ? std::numeric_limits<Seconds>::max()
                                              : story.timeline.at(*step, step->elapsed);
    }
    return false;
}

std::string sentence_on_unfinished(const Story& story, const Waits& waits, const Records& steps)
{
    std::set<std::string> running;
    for (const Record* step : steps)
        if (lasted_to_the_end(*step))
            running.insert(step->key.step);
    const std::string behind = running.empty()       ? ""
                               : running.size() == 1 ? ", behind step " + *running.begin()
                                                     : ", behind " + format_count(running.size(), "step");
    const bool one = waits.count == 1;
    const char* present = one ? "has" : "have";
    return format("{}{} {} waited {} for Slurm to start {}{}{}.", waits.may_be_more ? "At least " : "",
                  format_count(waits.count, "srun"), story.running ? present : "had", waits.length(),
                  one ? "its step" : "their steps", behind, story.running ? "" : ", and never ran");
}

} // namespace

bool waits_for_step(const Story& story, const Record& record, const ProcessState& process)
{
    // The child that shows a step may be among the processes that the record left out.
    const auto is_its_step = [&](const Record* step) {
        return step->launch && (step->launch->pid == process.pid || step->launch->pid == process.parent);
    };
    return is_stepless_srun(record, process) && std::ranges::none_of(story.with_other_parts(), is_its_step);
}

std::string advice_for_denied_srun(const Story& story, const Record& record)
{
    Records running = steps_of(story);
    std::erase_if(running, [](const Record* step) { return !lasted_to_the_end(*step); });
    // Steps that run side by side have their shares already.
    if (record.is_batch() && two_shared_a_node(story, running))
        return format(
            "Other steps hold the job's CPUs or memory, and are idle: `swhy {}.{}` tells of one. If "
            "they need this srun's step, ask for a larger job, or pass --overlap.",
            story.evidence.job, running.front()->key.step);
    const std::string holder =
        record.is_batch() && running.size() == 1
            ? format("Step {1} holds the job's CPUs or memory, and is idle: `swhy {0}.{1}` tells of it.",
                     story.evidence.job, running.front()->key.step)
            : "Other steps hold the job's CPUs or memory.";
    return format("{} {} --overlap, or give each step its share with --exact, -N, -n and --mem; if each has "
                  "that, ask for a larger job.",
                  holder, record.is_batch() ? "Pass" : "Do not start srun under srun; or pass");
}

void note_abandoned_sruns(const Story& story, const Record& batch, Finding& cause)
{
    const Activity& seen = batch.activity;
    std::size_t count = 0;
    bool may_be_more = seen.process_count > seen.processes.size();
    for (const Leftover& srun : seen.leftovers) {
        if (srun.program != "srun" || srun.signalled)
            continue;
        const auto process = std::ranges::find(seen.processes, srun.pid, &ProcessState::pid);
        if (process == seen.processes.end())
            may_be_more = true;
        else if (waits_for_step(story, batch, *process))
            ++count;
    }
    if (count > 0)
        cause.evidence.push_back(format("{}{} still waited for Slurm to start {}, and never ran.",
                                        may_be_more ? "At least " : "", format_count(count, "srun"),
                                        count == 1 ? "its step" : "their steps"));
}

void note_waiting_steps(const Story& story, Finding& cause)
{
    const Records records = story.with_other_parts();
    const Records steps = steps_of(story);
    const Seconds shortest = shortest_wait(story, records);
    const Waits finished = finished_waits(story, steps, shortest);
    const Waits unfinished = unfinished_waits(story, records, shortest);
    if (finished.count > 0)
        cause.evidence.push_back(format("{} started only after waiting {} for another to end.",
                                        format_count(finished.count, "step"), finished.length()));
    if (unfinished.count > 0)
        cause.evidence.push_back(sentence_on_unfinished(story, unfinished, steps));
    if (finished.count + unfinished.count > 0 && !steps.empty() && !two_shared_a_node(story, steps))
        cause.advice.insert(cause.advice.begin(),
                            "Its steps wait for each other. To run them side by side, give each srun --exact "
                            "and its share, with -N, -n and --mem; if each has that, ask for a larger job.");
}

} // namespace swhy
