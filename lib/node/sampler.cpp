#include "node/sampler.h"

#include "base/format.h"
#include "net/address.h"
#include "net/sockets.h"
#include "node/tracer.h"

#include <algorithm>
#include <set>

namespace swhy::node {
namespace {

constexpr std::size_t most_processes = 1024;
constexpr std::size_t most_recorded_processes = 24;
constexpr std::size_t most_samples = 48;
constexpr std::size_t most_libraries = 400;
constexpr std::size_t scans_at_once = 4;

void assign_tasks(std::vector<ProcessState>& processes, Record& record)
{
    std::map<pid_t, pid_t> parents;
    for (const ProcessState& process : processes)
        parents[process.pid] = process.parent;
    std::map<pid_t, Task*> tasks;
    for (Task& task : record.tasks)
        tasks[task.pid] = &task;
    for (ProcessState& process : processes) {
        pid_t ancestor = process.pid;
        for (int depth = 0; depth < 64 && !tasks.contains(ancestor) && parents.contains(ancestor); ++depth)
            ancestor = parents[ancestor];
        if (const auto found = tasks.find(ancestor); found != tasks.end()) {
            process.task = found->second->id;
            if (ancestor == process.pid)
                found->second->program = process.program;
        }
    }
}

// Of many alike, a few say enough; the odd one out is what explains a hang.
void keep_the_telling(std::vector<ProcessState>& processes)
{
    if (processes.size() <= most_recorded_processes)
        return;
    std::sort(processes.begin(), processes.end(),
              [](const auto& a, const auto& b) { return a.resident > b.resident; });
    std::map<std::pair<std::string, Wait>, std::size_t> alike;
    std::multimap<std::size_t, ProcessState> ranked;
    for (ProcessState& process : processes) {
        const std::size_t rank = alike[{process.program, process.wait}]++;
        ranked.emplace(rank, std::move(process));
    }
    processes.clear();
    for (auto next = ranked.begin(); processes.size() < most_recorded_processes; ++next)
        processes.push_back(std::move(next->second));
}

// srun forks a child that outlives it, to end the step should srun be killed.
bool clears_up_after_srun(const ProcessStat& process)
{
    if (process.name != "srun" || !process.only_forked)
        return false;
    const auto parent = Process(process.parent).stat();
    return !parent || parent->name != "srun" || parent->exiting;
}

} // namespace

void thin_samples(std::vector<Sample>& samples)
{
    if (samples.size() <= most_samples)
        return;
    const auto loss = [&](std::size_t index) {
        const Seconds age = samples.back().at - samples[index].at;
        return (samples[index + 1].at - samples[index - 1].at) / (age + samples.back().at / 8);
    };
    std::size_t least = 1;
    for (std::size_t index = 2; index + 1 < samples.size(); ++index)
        if (loss(index) < loss(least))
            least = index;
    // Totals lose nothing by a gap, but a spike of memory would.
    samples[least + 1].memory = std::max(samples[least + 1].memory, samples[least].memory);
    samples.erase(samples.begin() + static_cast<std::ptrdiff_t>(least));
}

Sampler::Sampler(pid_t stepd, PathTest is_runtime, PathTest is_telling_library)
    : stepd_(stepd), is_runtime_(std::move(is_runtime)), is_telling_library_(std::move(is_telling_library))
{
}

std::vector<pid_t> Sampler::list_processes(const StepCgroup& cgroup, const Record& record) const
{
    std::vector<pid_t> pids;
    if (auto members = cgroup.processes())
        pids = std::move(*members);
    else {
        for (const Task& task : record.tasks)
            if (!task.end)
                pids.push_back(task.pid);
        for (std::size_t next = 0; next < pids.size() && pids.size() < most_processes; ++next)
            for (const pid_t child : Process(pids[next]).children())
                pids.push_back(child);
    }
    std::erase(pids, stepd_);
    std::sort(pids.begin(), pids.end());
    pids.erase(std::unique(pids.begin(), pids.end()), pids.end());
    pids.resize(std::min(pids.size(), most_processes));
    return pids;
}

void Sampler::track(const std::vector<pid_t>& pids, Seconds now)
{
    std::erase_if(tracked_, [&](const auto& entry) {
        return !std::binary_search(pids.begin(), pids.end(), entry.first);
    });
    for (const pid_t pid : pids)
        tracked_.try_emplace(pid, Tracked{.first_seen = now, .last_cpu = now, .last_data = now});
}

void Sampler::scan(pid_t pid, Tracked& tracked, Seconds now, Record& record)
{
    const Process process(pid);
    if (std::string program = process.program(); program != tracked.program) {
        tracked.program = std::move(program);
        tracked.first_seen = now;
    }
    // Interpreters load their packages early, and may be gone soon after.
    const Seconds age = now - tracked.first_seen;
    tracked.next_scan = now + (is_runtime_(tracked.program) ? age / 16 : age / 2);
    if (tracked.program.empty() || base_name(tracked.program) == "slurmstepd")
        return;

    auto& programs = record.runtime.programs;
    const auto is_it = [&](const Program& known) { return known.path == tracked.program; };
    if (!record.traced && programs.size() < SWHY_MOST_PROGRAMS &&
        std::none_of(programs.begin(), programs.end(), is_it))
        programs.push_back({.path = tracked.program, .at = now, .in_container = process.has_other_root()});

    Strings& libraries = record.runtime.libraries;
    for (const std::string& library : process.libraries()) {
        const std::string_view name = base_name(library);
        if ((name.starts_with("libmpi.") || name.starts_with("libmpi_") || name.starts_with("libmpich")) &&
            !contains(mpi_programs_, tracked.program))
            mpi_programs_.push_back(tracked.program);
        if (libraries.size() < most_libraries && is_telling_library_(library) &&
            !contains(libraries, library))
            libraries.push_back(library);
    }
}

void Sampler::scan_programs(const StepCgroup& cgroup, Seconds now, Record& record)
{
    track(list_processes(cgroup, record), now);
    std::multimap<Seconds, pid_t> due;
    for (const auto& [pid, tracked] : tracked_)
        if (tracked.next_scan <= now)
            due.emplace(tracked.next_scan, pid);
    std::size_t scans = 0;
    for (auto next = due.begin(); next != due.end() && scans < scans_at_once; ++next, ++scans)
        scan(next->second, tracked_[next->second], now, record);
}

std::optional<Sampler::Seen> Sampler::look_at(pid_t pid, Tracked& tracked, Seconds interval,
                                              Sample& sample) const
{
    const Process process(pid);
    const auto stat = process.stat();
    if (!stat || stat->state == 'Z')
        return std::nullopt;
    const Seconds cpu = stat->cpu + stat->children_cpu;
    const Bytes io = process.io();
    const Seconds new_cpu = std::max(cpu - tracked.cpu, 0.0);
    const Bytes new_io = std::max(io, tracked.io) - tracked.io;
    tracked.cpu = cpu;
    tracked.io = io;
    sample.cpu += new_cpu;
    sample.io += new_io;
    if (new_cpu >= working_cpu_share * interval)
        tracked.last_cpu = sample.at;
    if (static_cast<double>(new_io) >= working_bytes_per_second * interval)
        tracked.last_data = sample.at;

    Waiting waiting = process.waiting(stat->state);
    if (waiting.resumed && tracked.wait != Wait::running)
        waiting.wait = tracked.wait;
    else if (waiting.wait != Wait::stopped)
        tracked.wait = waiting.wait;
    Seen seen{.descriptors = process.descriptors(), .awaited_socket = waiting.socket};
    seen.state = {.pid = pid,
                  .parent = stat->parent,
                  .program = stat->name,
                  .wait = waiting.wait,
                  .target = clip(waiting.target, 300),
                  .cpu = stat->cpu,
                  .last_cpu = tracked.last_cpu,
                  .last_data = tracked.last_data,
                  .resident = stat->resident,
                  .address_space = stat->address_space,
                  .open_files = seen.descriptors.count,
                  .mpi = contains(mpi_programs_, process.program())};
    return seen;
}

void Sampler::read_sockets(std::vector<Seen>& processes, Seconds interval, Sample& sample, Record& record)
{
    std::map<std::uint64_t, Seen*> owners;
    for (Seen& process : processes)
        for (const std::uint64_t inode : process.descriptors.sockets)
            owners[inode] = &process;
    std::map<std::uint64_t, Bytes> totals;
    std::set<std::pair<std::string, std::uint16_t>> pending;
    for (const net::TcpSocket& socket :
         owners.empty() ? std::vector<net::TcpSocket>() : net::list_tcp_sockets()) {
        const auto owner = owners.find(socket.inode);
        if (owner == owners.end())
            continue;
        ProcessState& state = owner->second->state;
        const Bytes moved = socket.bytes - std::min(socket.bytes, socket_bytes_[socket.inode]);
        totals[socket.inode] = socket.bytes;
        sample.network += moved;
        if (static_cast<double>(moved) >= working_bytes_per_second * interval)
            state.last_data = tracked_[state.pid].last_data = sample.at;
        if (owner->second->awaited_socket == socket.inode)
            state.target = net::endpoint(socket.remote_address, socket.remote_port);
        if (socket.state != net::TcpSocket::State::connecting)
            continue;
        pending.emplace(socket.remote_address, socket.remote_port);
        if (Connection* connection = find_connection(record, socket.remote_address, socket.remote_port)) {
            connection->local_address = socket.local_address;
            connection->program = state.program;
            connection->pid = state.pid;
            connection->pending_since = connection->pending_since.value_or(sample.at);
        }
    }
    socket_bytes_ = std::move(totals);
    for (Connection& connection : record.network.connections)
        if (!pending.contains({connection.address, connection.port}))
            connection.pending_since.reset();
    std::erase_if(record.network.connections, [](const Connection& connection) {
        return !connection.pending_since && connection.failures == 0 && !connection.peer_closed;
    });
}

// A frozen process looks as if it hung on a filesystem, so an earlier look stands.
void Sampler::note_suspension(Seconds now, Activity& activity)
{
    Seconds interval = now - last_.at;
    // Slurm sends SIGTSTP this long before it freezes a step.
    constexpr Seconds grace = 2;
    if (const auto look = std::exchange(before_stop_, std::nullopt)) {
        interval += std::min(last_.at - look->at, grace);
        activity.processes = look->processes;
    }
    last_.at = now;
    last_.suspended += interval;
    for (auto& [pid, tracked] : tracked_) {
        tracked.last_cpu += interval;
        tracked.last_data += interval;
    }
    activity.samples.push_back(last_);
    thin_samples(activity.samples);
    activity.seen_at = now;
}

void Sampler::sample(const StepCgroup& cgroup, Seconds now, Record& record)
{
    if (cgroup.is_frozen())
        return note_suspension(now, record.activity);
    scan_programs(cgroup, now, record);
    const Seconds interval = now - last_.at;
    Sample sample = last_;
    sample.at = now;
    sample.memory = 0;
    std::vector<Seen> seen;
    for (auto& [pid, tracked] : tracked_)
        if (auto process = look_at(pid, tracked, interval, sample)) {
            sample.memory += process->state.resident;
            seen.push_back(std::move(*process));
        }
    if (seen.empty())
        return;
    read_sockets(seen, interval, sample, record);
    if (cgroup.version() != 0) {
        const MemoryUse use = cgroup.step_use();
        sample.memory = use.anonymous + use.tmpfs;
    }
    last_ = sample;
    record.memory.peak = std::max(record.memory.peak, sample.memory);

    Activity& activity = record.activity;
    activity.samples.push_back(sample);
    thin_samples(activity.samples);
    const auto is_stopped = [](const Seen& process) { return process.state.wait == Wait::stopped; };
    if (std::none_of(seen.begin(), seen.end(), is_stopped))
        before_stop_.reset();
    else if (!before_stop_)
        before_stop_ = Look{activity.seen_at, std::move(activity.processes)};
    activity.seen_at = now;
    activity.process_count = static_cast<std::uint32_t>(seen.size());
    activity.processes.clear();
    for (Seen& process : seen)
        activity.processes.push_back(std::move(process.state));
    assign_tasks(activity.processes, record);
    keep_the_telling(activity.processes);
}

std::optional<Seconds> Sampler::newest_start_of(std::string_view program) const
{
    std::optional<Seconds> newest;
    for (const auto& [pid, tracked] : tracked_)
        if (base_name(tracked.program) == program)
            newest = std::max(newest.value_or(0), tracked.first_seen);
    return newest;
}

std::vector<Leftover> Sampler::leftovers(const StepCgroup& cgroup, const Record& record,
                                         const std::function<bool(pid_t)>& was_signalled) const
{
    constexpr Seconds window = 0.1;
    constexpr int looks = 5;
    constexpr std::size_t most = 64;
    std::vector<pid_t> pids = list_processes(cgroup, record);
    pids.resize(std::min(pids.size(), most));
    if (pids.empty())
        return {};
    // On a crowded node a busy process may get little CPU, but it is always ready to run.
    std::map<pid_t, int> ready;
    std::map<pid_t, Seconds> cpu;
    for (int look = 0; look < looks; ++look) {
        for (const pid_t pid : pids)
            if (const auto stat = Process(pid).stat()) {
                ready[pid] += stat->state == 'R' ? 1 : 0;
                cpu.try_emplace(pid, stat->cpu + stat->children_cpu);
            }
        sleep_for(window / looks);
    }
    std::vector<Leftover> left;
    for (const pid_t pid : pids) {
        // Asked first: the tracer forgets a process once that has begun to exit.
        const bool signalled = was_signalled(pid);
        const auto stat = Process(pid).stat();
        if (!stat || stat->exiting || clears_up_after_srun(*stat))
            continue;
        const bool computed = stat->cpu + stat->children_cpu - cpu[pid] >= window * 0.25;
        left.push_back({pid, stat->name, computed || (ready[pid] == looks && stat->state == 'R'), signalled});
    }
    return left;
}

} // namespace swhy::node
