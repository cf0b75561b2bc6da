#include "node/oom_watch.h"

#include <algorithm>
#include <csignal>

namespace swhy::node {
namespace {

constexpr std::size_t most_kills = 32;
constexpr std::size_t most_reports = 256;
constexpr std::size_t most_consumers = 5;

bool is_named(const Memory& memory, std::int32_t pid)
{
    return std::any_of(memory.kills.begin(), memory.kills.end(),
                       [&](const OomKill& kill) { return kill.pid == pid; });
}

// The kill of a process that the record knows as one of the step's.
std::optional<OomKill> known_process(const Record& record, std::int32_t pid, Seconds now)
{
    for (const Task& task : record.tasks)
        if (task.pid == pid)
            return OomKill{.at = task.end ? task.end->at : now, .pid = pid, .task = task.id};
    for (const ProcessState& process : record.activity.processes)
        if (process.pid == pid)
            return OomKill{.at = now, .pid = pid, .task = process.task};
    return std::nullopt;
}

void keep_largest(std::vector<Consumer> consumers, Memory& memory)
{
    std::sort(consumers.begin(), consumers.end(),
              [](const auto& a, const auto& b) { return a.resident > b.resident; });
    consumers.resize(std::min(consumers.size(), most_consumers));
    memory.largest = std::move(consumers);
}

void add_details(const OomReport& report, OomKill& kill, Memory& memory)
{
    kill.program = report.victim.program;
    kill.resident = report.victim.resident;
    if (report.scope != OomScope::unknown)
        kill.scope = report.scope;
    // When the node itself ran short, the kernel's table lists other people's processes too.
    if (&kill != memory.kills.data() || report.scope == OomScope::node)
        return;
    if (report.tmpfs) {
        memory.tmpfs = *report.tmpfs;
        memory.cache = std::max(report.files.value_or(0), memory.tmpfs) - memory.tmpfs;
    }
    memory.peak = std::max(memory.peak, kill.resident + memory.tmpfs);
    if (!report.processes.empty())
        keep_largest(report.processes, memory);
}

} // namespace

void name_oom_victims(const std::vector<OomReport>& reports, const std::string& cgroup_name, Seconds now,
                      Record& record)
{
    Memory& memory = record.memory;
    const auto wanted = [&](std::int32_t pid) {
        return memory.kills.size() < std::min<std::size_t>(memory.oom_kills, most_kills) &&
               !is_named(memory, pid);
    };
    for (const Death& death : record.deaths)
        if (death.oom && wanted(death.pid))
            memory.kills.push_back({.at = death.signal ? death.signal->at : death.end.at,
                                    .pid = death.pid,
                                    .program = death.program,
                                    .task = death.task});
    // The tracer will name the rest once they have finished dying.
    if (!record.traced || record.dropped_events > 0 || record.phase != Phase::running) {
        for (const OomReport& report : reports)
            if (const auto kill = known_process(record, report.victim.pid, now); kill && wanted(kill->pid))
                memory.kills.push_back(*kill);
        for (const OomReport& report : reports)
            if (!cgroup_name.empty() && contains(report.victim_cgroup + "/", cgroup_name + "/") &&
                wanted(report.victim.pid))
                memory.kills.push_back({.at = now, .pid = report.victim.pid});
    }
    for (OomKill& kill : memory.kills)
        for (const OomReport& report : reports)
            if (report.victim.pid == kill.pid)
                add_details(report, kill, memory);
}

void OomWatch::note_pressure(const StepCgroup& cgroup)
{
    under_pressure_ = cgroup.job_use();
}

void OomWatch::update(const StepCgroup& cgroup, Seconds now, Record& record)
{
    Memory& memory = record.memory;
    const auto traced = static_cast<std::uint32_t>(std::count_if(
        record.deaths.begin(), record.deaths.end(), [](const Death& death) { return death.oom; }));
    if (record.traced && record.dropped_events == 0 && traced == 0)
        return;
    const bool first = memory.oom_kills == 0;
    memory.oom_kills = std::max({memory.oom_kills, traced, cgroup.oom_kills()});
    if (memory.oom_kills == 0)
        return;

    if (first) {
        const MemoryUse use = under_pressure_ ? *under_pressure_ : cgroup.job_use();
        memory.first_kill_at = now;
        memory.scope = cgroup.oom_scope();
        memory.peak = std::max(memory.peak, use.anonymous + use.tmpfs);
        memory.tmpfs = use.tmpfs;
        memory.cache = use.cache;
        std::vector<Consumer> sampled;
        for (const ProcessState& process : record.activity.processes)
            sampled.push_back({process.pid, process.program, process.resident});
        keep_largest(std::move(sampled), memory);
    }
    for (OomReport& report : log_.read_oom_reports())
        reports_.push_back(std::move(report));
    // Pids and job ids come round again.
    keep_recent(reports_, now);
    name_oom_victims(reports_, cgroup.name(), now, record);
    if (reports_.size() > most_reports)
        reports_.erase(reports_.begin(), reports_.end() - most_reports);
    if (!memory.kills.empty()) {
        memory.first_kill_at = std::min(memory.first_kill_at, memory.kills.front().at);
        if (memory.kills.front().scope != OomScope::unknown)
            memory.scope = memory.kills.front().scope;
    }
}

} // namespace swhy::node
