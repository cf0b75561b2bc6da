#include "diagnose/stall.h"

#include "base/format.h"
#include "diagnose/casualties.h"
#include "diagnose/step_queue.h"
#include "diagnose/stops.h"
#include "diagnose/wording.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace swhy {
namespace {

// Steps whose last look is this close to the job's were alive at its end.
constexpr Seconds longest_sample_gap = 25;

// A pause counts once it is a third of the job, or of the step in question, or a quarter of an hour.
Seconds shortest_stall(const Story& story, Seconds end)
{
    const Seconds start = story.other_parts.empty() ? story.timeline.at(*story.records.front()) : 0;
    return std::clamp((end - start - suspended_since(story, start)) / 3, 2.5, 900.0);
}

// In its step's own time.
Seconds last_progress(const Record& record)
{
    const auto& samples = record.activity.samples;
    // A step that came to its end has achieved something.
    if (ended_well(record) && !record.is_batch())
        return record.elapsed;
    for (std::size_t index = samples.size(); index-- > 0;) {
        const Sample& now = samples[index];
        const Sample before = index > 0 ? samples[index - 1] : Sample{};
        const Seconds interval = now.time_to_run() - before.time_to_run();
        const double bytes =
            static_cast<double>(now.io + now.network) - static_cast<double>(before.io + before.network);
        // Times are rounded, so a span that was all suspension is not quite empty.
        constexpr Seconds rounding = 0.01;
        if (interval > rounding && (now.cpu - before.cpu >= working_cpu_share * interval ||
                                    bytes >= working_bytes_per_second * interval))
            return now.at;
    }
    return 0;
}

// The higher, the more it says about a hang. Parents wait for children, so they say least.
int significance(Wait wait)
{
    constexpr Wait rising[] = {Wait::running, Wait::child,   Wait::unknown,   Wait::events, Wait::timer,
                               Wait::socket,  Wait::input,   Wait::pipe,      Wait::lock,   Wait::file_lock,
                               Wait::stopped, Wait::connect, Wait::filesystem};
    return static_cast<int>(std::find(std::begin(rising), std::end(rising), wait) - std::begin(rising));
}

void find_culprit(const Story& story, const std::vector<const Record*>& alive, Stall& stall)
{
    constexpr int above_all = 100;
    int best = -2;
    for (const Record* record : alive)
        for (const ProcessState& process : record->activity.processes) {
            // An srun that got its step only waits for that step.
            const bool is_srun = process.program == "srun";
            const bool denied = waits_for_step(story, *record, process);
            const int rank = denied ? above_all : is_srun ? -1 : significance(process.wait);
            if (rank > best) {
                best = rank;
                stall.record = record;
                stall.process = &process;
                stall.step_denied = denied;
            }
        }
}

// Ranks that wait in MPI use a whole CPU. They are stalled if a peer is gone or idle, and no data moves.
std::optional<Stall> find_mpi_stall(const Story& story, const std::vector<const Record*>& alive, Seconds end)
{
    const Seconds quiet_since = end - shortest_stall(story, end);
    Stall stall{.mpi_spinning = true};
    std::set<std::string> spinning_steps;
    for (const Record* record : alive)
        for (const ProcessState& process : record->activity.processes) {
            const Seconds computed = story.timeline.at(*record, process.last_cpu);
            const Seconds moved = story.timeline.at(*record, process.last_data);
            if (moved > quiet_since || (!process.mpi && computed > quiet_since))
                return std::nullopt;
            stall.since = std::max(stall.since, moved);
            if (process.mpi && computed > quiet_since)
                spinning_steps.insert(record->key.step);
            else if (process.mpi && !stall.process && process.wait != Wait::child) {
                stall.record = record;
                stall.process = &process;
                stall.since = std::max(stall.since, computed);
            }
        }
    for (const Record* record : story.with_other_parts())
        for (const Task& task : record->tasks)
            if (!stall.record && task.end && spinning_steps.contains(record->key.step) &&
                story.timeline.at(*record, task.end->at) <= quiet_since) {
                stall.record = record;
                stall.dead_peer = failure_sentence({record, &task});
                stall.since = std::max(stall.since, story.timeline.at(*record, task.end->at));
            }
    for (const Failure& casualty : stall.record ? std::vector<Failure>() : find_casualties(story))
        if (!stall.record && casualty.at <= quiet_since && casualty.at >= stall.since - longest_sample_gap) {
            stall.record = casualty.record;
            stall.dead_peer = failure_sentence(casualty);
        }
    stall.duration = end - stall.since;
    return stall.record && !spinning_steps.empty() ? std::optional(stall) : std::nullopt;
}

} // namespace

Seconds suspended_since(const Story& story, Seconds moment)
{
    Seconds longest = 0;
    for (const Record* record : story.with_other_parts()) {
        const auto& samples = record->activity.samples;
        Seconds before = 0;
        for (const Sample& sample : samples)
            if (story.timeline.at(*record, sample.at) <= moment)
                before = sample.suspended;
        if (!samples.empty())
            longest = std::max(longest, samples.back().suspended - before);
    }
    return longest;
}

std::optional<Failure> death_behind_stall(const Story& story)
{
    constexpr Seconds near = 25;
    for (const Failure& failure : story.failures) {
        const auto step = story.step_in_all_parts(failure.record->key.step);
        const bool step_hung = std::any_of(step.begin(), step.end(), [&](const Record* record) {
            return story.running ? record->phase == Phase::running : stopped_at(*record).has_value();
        });
        if (step_hung && failure.at < story.stall->since + near &&
            failure.at + near / 2 < story.stall->since + story.stall->duration) {
            Failure found = failure;
            found.inferred = true;
            return found;
        }
    }
    for (const Failure& casualty : find_casualties(story)) {
        // Its parent still waits, and for something other than a timer or a later child.
        const auto& processes = casualty.record->activity.processes;
        const auto waits_for_it = [&](const ProcessState& process) {
            return process.pid == casualty.child->parent && process.wait != Wait::child &&
                   process.wait != Wait::timer;
        };
        if (std::abs(casualty.at - story.stall->since) <= near &&
            std::any_of(processes.begin(), processes.end(), waits_for_it))
            return casualty;
    }
    return std::nullopt;
}

Story story_of_step(const Story& story, const Stop& stop)
{
    Story narrowed = story;
    narrowed.records = story.step(stop.step);
    narrowed.other_parts = story.step_elsewhere(stop.step);
    narrowed.stop = stop;
    narrowed.stall = find_stall(narrowed);
    return narrowed;
}

std::optional<Stall> find_stall(const Story& story)
{
    Seconds end = 0;
    Stall stall;
    const auto records = story.with_other_parts();
    for (const Record* record : records) {
        if (!record->activity.samples.empty())
            end = std::max(end, story.timeline.at(*record, record->activity.seen_at));
        stall.since = std::max(stall.since, story.timeline.at(*record, last_progress(*record)));
    }
    // Steps report at different times, and one that worked when last seen may be working still.
    for (const Record* record : records)
        if (const auto& samples = record->activity.samples;
            story.running && record->phase == Phase::running && !samples.empty() &&
            last_progress(*record) == samples.back().at)
            end = std::min(end, story.timeline.at(*record, samples.back().at));
    std::vector<const Record*> alive;
    for (const Record* record : records)
        if (record->phase == Phase::running ||
            (story.timeline.at(*record, record->elapsed) >= end - 1 &&
             end - story.timeline.at(*record, record->activity.seen_at) <= longest_sample_gap))
            alive.push_back(record);
    if (end == 0)
        return std::nullopt;
    stall.suspended = suspended_since(story, stall.since);
    stall.duration = end - stall.since - stall.suspended;
    if (stall.duration < shortest_stall(story, end))
        return find_mpi_stall(story, alive, end);
    find_culprit(story, alive, stall);
    return stall;
}

} // namespace swhy
