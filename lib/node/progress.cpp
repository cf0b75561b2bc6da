#include "node/progress.h"

#include "node/output_path.h"

#include <algorithm>

namespace swhy::node {
namespace {

void add_first_task(FirstTask task, Record& record)
{
    record.key.node = std::move(task.node);
    record.key.restart = task.restart;
    record.work_dir = std::move(task.work_dir);
    record.output = std::move(task.output);
    record.error_output = std::move(task.error_output);
    record.warnings = std::move(task.warnings);
    record.refusal = std::move(task.refusal);
    if (task.runtime) {
        // Another task may have started its program already.
        task.runtime->programs = std::move(record.runtime.programs);
        task.runtime->libraries = std::move(record.runtime.libraries);
        record.runtime = std::move(*task.runtime);
    }
    name_output_files(record);
}

} // namespace

void add_news(const Message& message, Record& record)
{
    if (!message.tasks.empty())
        record.tasks = message.tasks;
    if (message.first_task)
        add_first_task(*message.first_task, record);
    if (message.ended)
        for (Task& task : record.tasks)
            if (task.id == message.ended->id && !task.end)
                task.end = message.ended->end;
}

bool all_tasks_ended(const Record& record)
{
    return !record.tasks.empty() && std::all_of(record.tasks.begin(), record.tasks.end(),
                                                [](const Task& task) { return task.end.has_value(); });
}

void name_output_files(Record& record)
{
    if (!record.launch)
        return;
    const auto failed = std::find_if(record.tasks.begin(), record.tasks.end(),
                                     [](const Task& task) { return task.end && task.end->failed(); });
    const std::uint32_t task = failed != record.tasks.end() ? failed->id
                               : record.tasks.empty()       ? 0
                                                            : record.tasks.front().id;
    if (!record.launch->output.empty())
        record.output = output_path(record.launch->output, record, task);
    if (!record.launch->error_output.empty())
        record.error_output = output_path(record.launch->error_output, record, task);
}

// Slurm's times for tasks are good only to 100 ms; the tracer's are exact.
void match_deaths_to_tasks(Record& record)
{
    for (Task& task : record.tasks)
        for (const Death& death : record.deaths)
            if (task.end && death.is_task && death.pid == task.pid) {
                task.end->at = death.end.at;
                task.program = death.program;
            }
}

void settle_endings(Record& record)
{
    // The step's origin and the plugin's times are each rounded to a millisecond on their way here.
    constexpr Seconds rounding = 0.001;
    Seconds last_end = 0;
    for (const Task& task : record.tasks)
        last_end = std::max(last_end, task.end ? task.end->at + rounding : record.elapsed);
    match_deaths_to_tasks(record);
    // slurmstepd kills what is left of every step, which ends no task.
    if (record.slurm_signal && record.slurm_signal->at > last_end)
        record.slurm_signal.reset();
}

void add_missed_leftovers(Record& batch)
{
    const auto& processes = batch.activity.processes;
    auto& leftovers = batch.activity.leftovers;
    for (const Death& death : batch.deaths) {
        const auto is_it = [&](const Leftover& process) { return process.pid == death.pid; };
        const auto was_at_work = [&](const ProcessState& process) {
            return process.pid == death.pid && process.wait == Wait::running;
        };
        if (!death.is_task && is_slurms_doing(death) &&
            std::none_of(leftovers.begin(), leftovers.end(), is_it))
            leftovers.push_back(
                {death.pid, death.program, std::any_of(processes.begin(), processes.end(), was_at_work)});
    }
}

} // namespace swhy::node
