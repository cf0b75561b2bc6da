#include "record/record.h"

#include "base/format.h"
#include "base/json.h"

#include <algorithm>
#include <csignal>

namespace swhy {

EnumNames enum_names(Phase)
{
    static constexpr std::string_view names[] = {"running", "ended", "unstarted", "lost"};
    return names;
}

void describe(Fields& field, RecordKey& key)
{
    field("owner", key.owner)("cluster", key.cluster)("job", key.job)("array_job", key.array_job);
    field("array_task", key.array_task)("het_job", key.het_job)("het_offset", key.het_offset);
    field("restart", key.restart)("step", key.step)("node", key.node)("started", key.started);
}

void describe(Fields& field, ArrayShape& shape)
{
    field("count", shape.count)("first", shape.first)("last", shape.last)("step", shape.step);
}

void describe(Fields& field, Submission& submission)
{
    field("at", submission.at)("host", submission.host)("driver", submission.driver);
    field("driver_pid", submission.driver_pid)("interfaces", submission.interfaces);
    field("runtimes", submission.runtimes)("cpu_features", submission.cpu_features);
}

void describe(Fields& field, Launch& launch)
{
    field("at", launch.at)("host", launch.host)("pid", launch.pid)("parent_step", launch.parent_step);
    field("wait", launch.wait)("time_limit", launch.time_limit)("kill_on_bad_exit", launch.kill_on_bad_exit);
    field("relayed", launch.relayed)("mpi", launch.mpi)("output", launch.output);
    field("error_output", launch.error_output)("runtimes", launch.runtimes)("waited", launch.waited);
}

void describe(Fields& field, Notice& notice)
{
    field("kind", notice.kind)("message", notice.message)("advice", notice.advice)("at", notice.at);
    field("printed", notice.printed);
}

void describe(Fields& field, ControllerView& controller)
{
    field("at", controller.at)("state", controller.state)("reason", controller.reason);
    field("failed_node", controller.failed_node)("restarts", controller.restarts);
    field("time_limit", controller.time_limit)("preempted", controller.preempted);
}

void describe(Fields& field, FullDisk& disk)
{
    field("path", disk.path)("what", disk.what);
}

void describe(Fields& field, Record& record)
{
    field("format", record.format)("writer", record.writer)("key", record.key)("phase", record.phase);
    field("elapsed", record.elapsed)("job_name", record.job_name)("partition", record.partition);
    field("job_nodes", record.job_nodes)("step_nodes", record.step_nodes)("node_index", record.node_index);
    field("node_count", record.node_count)("task_count", record.task_count)("cpus", record.cpus);
    field("kernel", record.kernel)("slurm_version", record.slurm_version)("command", record.command);
    field("work_dir", record.work_dir)("output", record.output)("error_output", record.error_output);
    field("output_problem", record.output_problem)("input", record.input);
    field("input_problem", record.input_problem)("variables", record.variables)("limits", record.limits);
    field("submission", record.submission)("launch", record.launch)("refusal", record.refusal);
    field("warnings", record.warnings)("network", record.network)("runtime", record.runtime);
    field("tasks", record.tasks)("deaths", record.deaths)("backtrace", record.backtrace);
    field("slurm_signal", record.slurm_signal)("controller", record.controller)("memory", record.memory);
    field("activity", record.activity)("full_disks", record.full_disks)("traced", record.traced);
    field("record_only", record.record_only)("dropped_events", record.dropped_events);
    field("array", record.array)("missing", record.missing);
}

bool was_stopped_by_slurm(const Record& record, const Ending& end)
{
    if (record.traced)
        return record.slurm_signal && end.at >= record.slurm_signal->at;
    const int signal = end.signal != 0 ? end.signal : end.code - 128;
    return record.memory.oom_kills == 0 && (signal == SIGTERM || signal == SIGKILL || signal == SIGINT);
}

bool has_own_evidence(const Record& record)
{
    const auto own_failure = [&](const Task& task) {
        return task.end && task.end->failed() && !was_stopped_by_slurm(record, *task.end);
    };
    const auto violent = [&](const Death& death) {
        return is_violent(death) && !was_stopped_by_slurm(record, death.end);
    };
    return record.phase == Phase::lost || record.phase == Phase::unstarted || record.refusal ||
           record.memory.oom_kills > 0 ||
           std::any_of(record.tasks.begin(), record.tasks.end(), own_failure) ||
           std::any_of(record.deaths.begin(), record.deaths.end(), violent);
}

bool is_stepless_srun(const Record& record, const ProcessState& process)
{
    // An srun that gets its step forks a child of the same name, which waits on a pipe.
    const auto is_its_child = [&](const ProcessState& other) { return other.parent == process.pid; };
    return process.program == "srun" && process.wait != Wait::running && process.wait != Wait::pipe &&
           std::ranges::none_of(record.activity.processes, is_its_child);
}

const Death* denied_srun(const Record& record)
{
    const auto& seen = record.activity.processes;
    const auto waited = [&](const Death& death) {
        const auto srun = std::ranges::find(seen, death.pid, &ProcessState::pid);
        return death.program == "srun" && death.end.code != 0 && srun != seen.end() &&
               is_stepless_srun(record, *srun);
    };
    const auto last = std::find_if(record.deaths.rbegin(), record.deaths.rend(), waited);
    return last == record.deaths.rend() ? nullptr : &*last;
}

bool is_healthy(const Record& record)
{
    const auto failed = [](const Task& task) { return task.end && task.end->failed(); };
    const auto at_work = [](const Leftover& process) { return process.is_cut_short(); };
    const auto& leftovers = record.activity.leftovers;
    return !has_own_evidence(record) && !record.slurm_signal &&
           std::none_of(record.tasks.begin(), record.tasks.end(), failed) &&
           std::none_of(leftovers.begin(), leftovers.end(), at_work);
}

bool ended_well(const Record& record)
{
    return record.phase == Phase::ended && is_healthy(record);
}

bool left_srun_behind(const Record& batch, const Record& step)
{
    const auto& leftovers = batch.activity.leftovers;
    const auto is_its_srun = [&](const Leftover& process) { return process.pid == step.launch->pid; };
    return step.launch && std::any_of(leftovers.begin(), leftovers.end(), is_its_srun);
}

bool left_core(const Record& record)
{
    return std::any_of(record.deaths.begin(), record.deaths.end(),
                       [](const Death& death) { return death.end.core; }) ||
           std::any_of(record.tasks.begin(), record.tasks.end(),
                       [](const Task& task) { return task.end && task.end->core; });
}

std::string notice_text(const Notice& notice)
{
    return notice.advice.empty() ? notice.message : format("{} {}", notice.message, notice.advice);
}

std::string serialize(const Record& record)
{
    return encode_json(record) + "\n";
}

Result<Record> parse_record(std::string_view text)
{
    if (text.size() > largest_record)
        return Error{format("it is larger than the limit of {}", format_size(largest_record))};
    const auto document = parse_json(text);
    if (!document)
        return document.error();
    const auto version = (*document)["format"].integer();
    if (!version || !(*document)["key"].is_object())
        return Error{"it is not a record of swhy"};
    if (*version > record_format)
        return Error{format("it has format {}, from a later release of swhy", *version)};
    return decode<Record>(*document);
}

} // namespace swhy
