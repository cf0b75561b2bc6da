#include "diagnose/wording.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/programs.h"
#include "diagnose/stops.h"

#include <algorithm>

namespace swhy {

Finding finding_on(const Record& record, Kind kind, Confidence confidence, std::string summary)
{
    return {kind, confidence, std::move(summary), record.key.step, record.key.node};
}

Finding finding_of(const Failure& failure, Kind kind, Confidence confidence, std::string summary)
{
    Finding finding = finding_on(*failure.record, kind, confidence, std::move(summary));
    if (!failure.record->is_batch())
        finding.task = failure.task->id;
    if (failure.child || !failure.record->is_batch())
        finding.process = failure.program();
    return finding;
}

Finding finding_of(const Story& story, const Stop& stop, Kind kind, std::string summary)
{
    Finding finding{kind, stop.confidence, std::move(summary)};
    if (!stop.step.empty())
        finding.step = stop.step;
    else if (!story.batch() && !story.records.empty() && stopped_at(*story.records.back()))
        finding.step = story.records.back()->key.step;
    return finding;
}

Finding finding_for(const Story& story, Kind kind, Confidence confidence, std::string summary)
{
    return story.first ? finding_of(*story.first, kind, confidence, std::move(summary))
                       : Finding{kind, confidence, std::move(summary)};
}

std::string step_name(const Record& record)
{
    return record.is_batch() ? "the batch script" : "step " + record.key.step;
}

std::string name_of_stopped(const Stop& stop)
{
    return stop.step.empty() ? "the job" : "step " + stop.step;
}

std::string when(const Record& record, Seconds in_step)
{
    return format("{} into {}", format_duration(in_step), record.is_batch() ? "the job" : step_name(record));
}

std::string how_it_ended(const Ending& end)
{
    return end.signal != 0 ? "died of " + signal_name(end.signal) : format("exited with code {}", end.code);
}

std::string on_node(const Story& story)
{
    return story.first ? " on " + story.first->record->key.node : "";
}

std::string process_label(const Record& record, const std::string& program, std::optional<std::uint32_t> task,
                          std::int32_t pid)
{
    // Below mpirun's daemon, Slurm's number for the task would be taken for a rank.
    const bool numbered =
        !record.is_batch() && (record.command.empty() || !is_mpi_daemon(base_name(record.command.front())));
    return task && numbered ? format("{} (task {}, pid {})", program, *task, pid)
                            : format("{} (pid {})", program, pid);
}

std::string failure_sentence(const Failure& failure)
{
    const Record& record = *failure.record;
    const Ending end = failure.ending();
    if (record.is_batch() && !failure.child)
        return format("The batch script {} on {}, after {}.", how_it_ended(end), record.key.node,
                      format_duration(end.at));
    const std::int32_t pid = failure.child ? failure.child->pid : failure.task->pid;
    return format("{} {} on {}, {}.", process_label(record, failure.program(), failure.task->id, pid),
                  how_it_ended(end), record.key.node, when(record, end.at));
}

void note_time_nearly_up(const Story& story, Seconds at, Finding& finding)
{
    const auto left = time_nearly_up(story, at);
    if (!left)
        return;
    finding.evidence.push_back(format("That was {} before the job's time limit.", format_duration(*left)));
    finding.advice.emplace_back(
        "If the job has --signal, this was its warning: it needs more time, or must save its work then.");
}

std::string dependency_advice(const SlurmJob& job)
{
    // As in "afterok:7(failed),afterany:8_*(unfulfilled)".
    const std::string_view all = job.dependency;
    const bool only_one =
        std::count(all.begin(), all.end(), ':') == 1 && !contains(all, "(") && !contains(all, ",");
    const std::size_t end = only_one ? all.size() : all.find("(failed)");
    if (end == all.npos)
        return "Ask swhy about the job that it depends on.";
    std::string_view id = all.substr(0, end);
    id.remove_prefix(id.rfind(':') + 1);
    id.remove_suffix(id.ends_with("_*") ? 2 : 0);
    return format("`swhy {}` tells how the job that it depends on ended.", id);
}

std::string task_list(const std::vector<std::uint32_t>& tasks, const Strings& nodes)
{
    constexpr std::size_t longest = 60;
    const std::string numbers =
        tasks.size() == 2 ? format("{} and {}", std::min(tasks[0], tasks[1]), std::max(tasks[0], tasks[1]))
                          : fold_numbers(tasks);
    const std::string which = numbers.size() > longest
                                  ? format_count(tasks.size(), "task")
                                  : format("task{} {}", tasks.size() == 1 ? "" : "s", numbers);
    return format("{} ({})", which, clip(fold_hosts(nodes), longest));
}

std::string sender_of(const Signal& signal)
{
    switch (signal.origin) {
    case Origin::self:
        return "the process itself";
    case Origin::kernel:
        return "the kernel";
    case Origin::slurm:
        return "Slurm";
    case Origin::job:
        return format("{} (pid {}), from inside the job", signal.program, signal.pid);
    case Origin::outside:
        break;
    }
    return format("{} (pid {}, {}), from outside the job", signal.program, signal.pid,
                  signal.uid == 0 ? "root" : format("uid {}", signal.uid));
}

std::string stall_sentence(const Story& story, const Stall& stall)
{
    const std::string start = format(
        "{} no progress for {}{}, from {} into the job{}", story.running ? "It has made" : "It made",
        story.running ? "" : "its last ", format_duration(stall.duration), format_duration(stall.since),
        stall.suspended > 0 ? format(", not counting {} in suspension", format_duration(stall.suspended))
                            : "");
    const std::string spinning =
        stall.mpi_spinning ? " The other ranks spun in MPI, which uses CPU but is no work." : "";
    if (!stall.process)
        return format("{}.{}{}", start, stall.dead_peer.empty() ? "" : " " + stall.dead_peer, spinning);
    const ProcessState& process = *stall.process;
    return format("{}: {} on {} {} {}.{}", start,
                  process_label(*stall.record, process.program, process.task, process.pid),
                  stall.record->key.node, story.running ? "is" : "was", waiting_for(stall), spinning);
}

std::string waiting_for(const Stall& stall)
{
    if (stall.step_denied)
        return "waiting for Slurm to start its step";
    const std::string& target = stall.process->target;
    const std::string named = target.empty() ? "" : format(" ({})", target);
    switch (stall.process->wait) {
    case Wait::child:
        return "waiting for a child process";
    case Wait::pipe:
        return "waiting on a pipe" + named;
    case Wait::lock:
        return "waiting for a lock or another thread";
    case Wait::file_lock:
        return "waiting for a file lock" + named;
    case Wait::connect:
        return "waiting for a connection" + named;
    case Wait::socket:
        return "waiting on a socket" + named;
    case Wait::filesystem:
        return "waiting for the filesystem" + named;
    case Wait::timer:
        return "sleeping";
    case Wait::events:
        return "waiting for input or a signal";
    case Wait::input:
        return "waiting for standard input";
    case Wait::stopped:
        return "stopped by a signal";
    case Wait::running:
    case Wait::unknown:
        break;
    }
    return "idle";
}

} // namespace swhy
