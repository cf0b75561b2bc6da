#include "record/activity.h"

#include <csignal>
#include <sys/wait.h>

namespace swhy {

EnumNames enum_names(Origin)
{
    static constexpr std::string_view names[] = {"outside", "self", "job", "slurm", "kernel"};
    return names;
}

EnumNames enum_names(OomScope)
{
    static constexpr std::string_view names[] = {"unknown", "step", "job", "node"};
    return names;
}

EnumNames enum_names(Wait)
{
    static constexpr std::string_view names[] = {"unknown",   "running", "child",  "pipe",       "lock",
                                                 "file-lock", "connect", "socket", "filesystem", "timer",
                                                 "events",    "input",   "stopped"};
    return names;
}

void describe(Fields& field, Ending& ending)
{
    field("at", ending.at)("code", ending.code)("signal", ending.signal)("core", ending.core);
}

void describe(Fields& field, Task& task)
{
    field("id", task.id)("pid", task.pid)("program", task.program)("end", task.end);
}

void describe(Fields& field, Signal& signal)
{
    field("at", signal.at)("number", signal.number)("origin", signal.origin)("pid", signal.pid);
    field("uid", signal.uid)("program", signal.program);
}

void describe(Fields& field, Fault& fault)
{
    field("file", fault.file)("offset", fault.offset)("address", fault.address)("function", fault.function);
    field("source", fault.source);
}

void describe(Fields& field, Death& death)
{
    field("pid", death.pid)("parent", death.parent)("task", death.task)("is_task", death.is_task);
    field("program", death.program)("path", death.path)("end", death.end)("oom", death.oom);
    field("signal", death.signal)("fault", death.fault)("limits", death.limits);
}

void describe(Fields& field, Backtrace& backtrace)
{
    field("pid", backtrace.pid)("source", backtrace.source)("frames", backtrace.frames);
}

void describe(Fields& field, Consumer& consumer)
{
    field("pid", consumer.pid)("program", consumer.program)("resident", consumer.resident);
}

void describe(Fields& field, OomKill& kill)
{
    field("at", kill.at)("scope", kill.scope)("pid", kill.pid)("program", kill.program)("task", kill.task);
    field("resident", kill.resident);
}

void describe(Fields& field, Memory& memory)
{
    field("cgroup_version", memory.cgroup_version)("allocated", memory.allocated);
    field("job_limit", memory.job_limit)("step_limit", memory.step_limit)("peak", memory.peak);
    field("oom_kills", memory.oom_kills)("kills", memory.kills)("first_kill_at", memory.first_kill_at);
    field("scope", memory.scope)("tmpfs", memory.tmpfs)("cache", memory.cache)("largest", memory.largest);
}

void describe(Fields& field, Sample& sample)
{
    field("at", sample.at)("cpu", sample.cpu)("io", sample.io)("network", sample.network);
    field("memory", sample.memory)("suspended", sample.suspended);
}

void describe(Fields& field, ProcessState& process)
{
    field("pid", process.pid)("parent", process.parent)("task", process.task)("program", process.program);
    field("wait", process.wait)("target", process.target)("cpu", process.cpu)("last_cpu", process.last_cpu);
    field("last_data", process.last_data)("resident", process.resident);
    field("address_space", process.address_space)("open_files", process.open_files)("mpi", process.mpi);
}

void describe(Fields& field, Leftover& leftover)
{
    field("pid", leftover.pid)("program", leftover.program)("busy", leftover.busy);
    field("signalled", leftover.signalled);
}

void describe(Fields& field, Activity& activity)
{
    field("samples", activity.samples)("seen_at", activity.seen_at)("processes", activity.processes);
    field("process_count", activity.process_count)("leftovers", activity.leftovers);
}

Ending ending_from_status(int wait_status, Seconds at)
{
    if (WIFSIGNALED(wait_status))
        return {at, 0, WTERMSIG(wait_status), WCOREDUMP(wait_status) != 0};
    return {at, WEXITSTATUS(wait_status), 0, false};
}

bool is_violent(const Death& death)
{
    return death.end.signal != 0 && death.end.signal != SIGPIPE && death.end.signal != SIGTERM;
}

bool is_slurms_doing(const Death& death)
{
    return death.signal && death.signal->origin == Origin::slurm;
}

} // namespace swhy
