// A script that ends while its work still runs in the background.
#include "base/format.h"
#include "diagnose/rules/rules.h"
#include "diagnose/step_queue.h"
#include "diagnose/stops.h"
#include "diagnose/wording.h"
#include "record/names.h"

#include <algorithm>

namespace swhy::rules {
namespace {

bool was_seen_only_dead(const Record& batch, const Leftover& process)
{
    return std::any_of(batch.deaths.begin(), batch.deaths.end(), [&](const Death& death) {
        return death.pid == process.pid && is_slurms_doing(death);
    });
}

bool launched_a_step(const Story& story, const Leftover& srun)
{
    return std::any_of(story.records.begin(), story.records.end(), [&](const Record* record) {
        const Launch* launch = story.launch_of(*record);
        return launch && launch->pid == srun.pid;
    });
}

} // namespace

std::optional<Finding> script_ended_early(const Story& story)
{
    const Record* batch = story.batch();
    const auto ran_to_its_end = [](const Record* step) { return ended_well(*step); };
    if (!batch || (story.evidence.is_of_one_step() && std::ranges::all_of(story.records, ran_to_its_end)))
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
    note_abandoned_sruns(story, *batch, cause);
    cause.advice.emplace_back(
        "Put `wait` at the end of the script. If it exits in a trap, stop that work there, and wait for it.");
    return cause;
}

} // namespace swhy::rules
