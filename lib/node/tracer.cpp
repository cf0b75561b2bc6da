#include "node/tracer.h"

#include "base/format.h"
#include "net/interfaces.h"

#include <algorithm>
#include <arpa/inet.h>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <linux/bpf.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace swhy::node {
namespace {

constexpr std::size_t most_kills = 48;
constexpr std::size_t most_exits = 24;

long bpf(bpf_cmd command, bpf_attr& attributes)
{
    return syscall(SYS_bpf, command, &attributes, sizeof attributes);
}

bpf_attr no_attributes()
{
    bpf_attr attributes;
    std::memset(&attributes, 0, sizeof attributes);
    return attributes;
}

std::string map_path(const char* name)
{
    return format("{}/{}", tracer_folder(), name);
}

Fd open_pinned(const std::string& path)
{
    bpf_attr attributes = no_attributes();
    attributes.pathname = reinterpret_cast<std::uintptr_t>(path.c_str());
    return Fd(static_cast<int>(bpf(BPF_OBJ_GET, attributes)));
}

Fd open_map(const char* name)
{
    return open_pinned(map_path(name));
}

bool on_entry(bpf_cmd command, const Fd& map, const void* key, const void* value = nullptr)
{
    bpf_attr attributes = no_attributes();
    attributes.map_fd = map.get();
    attributes.key = reinterpret_cast<std::uintptr_t>(key);
    attributes.value = reinterpret_cast<std::uintptr_t>(value);
    return bpf(command, attributes) == 0;
}

// Every key starts with its step's id.
template <class Key, class Predicate>
void erase_where(const Fd& map, Predicate is_stale)
{
    std::vector<Key> stale;
    Key key{};
    for (const void* previous = nullptr; on_entry(BPF_MAP_GET_NEXT_KEY, map, previous, &key);
         previous = &key) {
        std::uint32_t step = 0;
        std::memcpy(&step, &key, sizeof step);
        if (is_stale(step))
            stale.push_back(key);
    }
    for (const Key& found : stale)
        on_entry(BPF_MAP_DELETE_ELEM, map, &found);
}

template <std::size_t size>
std::string text_of(const char (&bytes)[size])
{
    return {bytes, strnlen(bytes, size)};
}

std::string path_of(const swhy_path& path)
{
    std::string joined;
    if (path.length > 0 && path.length <= sizeof path.names)
        for (const std::string_view name : split({path.names, path.length - 1}, '\0'))
            joined.insert(0, format("/{}", name));
    return joined;
}

std::string address_of(int family, const std::uint8_t* bytes)
{
    char text[INET6_ADDRSTRLEN] = "";
    inet_ntop(family, bytes, text, sizeof text);
    const std::string_view address = text;
    return std::string(address.starts_with("::ffff:") && contains(address, ".") ? address.substr(7)
                                                                                : address);
}

bool is_slurm_command(std::string_view program)
{
    return contains(Strings{"sacct", "sacctmgr", "salloc", "sattach", "sbatch", "sbcast", "scancel",
                            "scontrol", "sinfo", "sprio", "squeue", "srun", "sshare", "sstat"},
                    program);
}

// The first deaths and the last explain most, so room is made in the middle. Returns whether one went.
bool thin_out(std::vector<Death>& deaths, bool routine)
{
    std::vector<std::size_t> alike;
    for (std::size_t index = 0; index < deaths.size(); ++index)
        if (is_violent(deaths[index]) != routine)
            alike.push_back(index);
    if (alike.size() <= (routine ? most_exits : most_kills))
        return false;
    // Of routine ends, only tasks' are worth keeping from early on.
    const auto is_child = [&](std::size_t index) { return !deaths[index].is_task; };
    const auto oldest_child = std::find_if(alike.begin(), alike.end() - 8, is_child);
    deaths.erase(deaths.begin() +
                 static_cast<std::ptrdiff_t>(routine ? *oldest_child : alike[alike.size() / 2]));
    return true;
}

} // namespace

std::string tracer_folder()
{
    // The BPF filesystem allows no dot in a name, and host_name() has none.
    static const std::string folder = format("/sys/fs/bpf/swhy-{}-" SWHY_TRACER_LAYOUT, host_name());
    return folder;
}

bool tracer_is_loaded()
{
    struct stat folder {};
    return lstat(tracer_folder().c_str(), &folder) == 0 && S_ISDIR(folder.st_mode) && folder.st_uid == 0;
}

Status trace_descendants(std::uint32_t job)
{
    if (!tracer_is_loaded())
        return Error{"it is not loaded"};
    const auto id = static_cast<std::uint32_t>(getpid());
    const swhy_step step{.job = job};
    const swhy_process process{.step = id};
    if (!on_entry(BPF_MAP_UPDATE_ELEM, open_map("steps"), &id, &step) ||
        !on_entry(BPF_MAP_UPDATE_ELEM, open_map("processes"), &id, &process))
        return system_error("it cannot take the step");
    return Done{};
}

TracerExit::TracerExit() : map_path_(map_path("processes")) {}

void TracerExit::take() const
{
    const auto pid = static_cast<std::uint32_t>(getpid());
    on_entry(BPF_MAP_DELETE_ELEM, open_pinned(map_path_), &pid);
}

void sweep_tracer()
{
    if (!tracer_is_loaded())
        return;
    const auto is_dead = [](std::uint32_t step) {
        return kill(static_cast<pid_t>(step), 0) != 0 && errno == ESRCH;
    };
    erase_where<std::uint32_t>(open_map("steps"), is_dead);
    erase_where<swhy_slot>(open_map("events"), is_dead);
    erase_where<swhy_file>(open_map("programs"), is_dead);
    erase_where<swhy_peer>(open_map("endpoints"), is_dead);
}

Connection* find_connection(Record& record, const std::string& address, std::uint16_t port)
{
    auto& connections = record.network.connections;
    for (Connection& connection : connections)
        if (connection.address == address && connection.port == port)
            return &connection;
    if (connections.size() >= SWHY_MOST_ENDPOINTS + 16)
        return nullptr;
    Connection& connection = connections.emplace_back();
    connection.address = address;
    connection.port = port;
    connection.interface = net::route_interface(address);
    return &connection;
}

Tracer::Tracer(pid_t stepd, Seconds origin) : id_(stepd), origin_(origin), steps_(open_map("steps")) {}

Tracer::~Tracer()
{
    if (previewing_)
        return;
    // Without its entry in "steps", the kernel's side adds nothing more for the step.
    swhy_step last{};
    const bool known = on_entry(BPF_MAP_LOOKUP_ELEM, steps_, &id_, &last);
    on_entry(BPF_MAP_DELETE_ELEM, steps_, &id_);
    if (known) {
        // Writers that were already under way take the next few slots.
        for (std::uint32_t& written : last.written)
            written += 2;
        take_events(last);
    }
    for (const swhy_file& file : files_)
        on_entry(BPF_MAP_DELETE_ELEM, map(programs_, "programs"), &file);
    for (const swhy_peer& peer : peers_) {
        const swhy_peer any_address{.step = id_, .port = peer.port};
        on_entry(BPF_MAP_DELETE_ELEM, map(endpoints_, "endpoints"), &peer);
        on_entry(BPF_MAP_DELETE_ELEM, endpoints_, &any_address);
    }
}

const Fd& Tracer::map(Fd& cached, const char* name)
{
    if (!cached)
        cached = open_map(name);
    return cached;
}

Seconds Tracer::in_step(std::uint64_t nanoseconds) const
{
    return static_cast<Seconds>(nanoseconds) / 1e9 - origin_;
}

std::optional<Signal> Tracer::convert(const swhy_signal& signal) const
{
    if (signal.at == 0)
        return std::nullopt;
    return Signal{in_step(signal.at),
                  static_cast<int>(signal.number),
                  static_cast<Origin>(signal.origin),
                  static_cast<std::int32_t>(signal.pid),
                  signal.uid,
                  text_of(signal.program)};
}

std::vector<swhy_event> Tracer::take_events(const swhy_step& step)
{
    // A slot is counted just before it is filled, so an empty one gets a second look next time.
    std::vector<swhy_slot> slots = std::exchange(awaited_, {});
    const std::size_t second_looks = slots.size();
    for (std::uint16_t ring = 0; ring < SWHY_RINGS; ++ring) {
        const std::uint32_t count =
            std::min<std::uint32_t>(step.written[ring] - read_[ring], SWHY_RING_SLOTS);
        for (std::uint32_t index = 0; index < count; ++index)
            slots.push_back({id_, ring, static_cast<std::uint16_t>((read_[ring] + index) % SWHY_RING_SLOTS)});
        read_[ring] = step.written[ring];
    }
    std::vector<swhy_event> events;
    for (std::size_t index = 0; index < slots.size(); ++index) {
        swhy_event event{};
        if (!on_entry(BPF_MAP_LOOKUP_ELEM, map(events_, "events"), &slots[index], &event)) {
            if (index >= second_looks)
                awaited_.push_back(slots[index]);
            continue;
        }
        if (previewing_)
            previewed_.push_back(slots[index]);
        else
            on_entry(BPF_MAP_DELETE_ELEM, events_, &slots[index]);
        events.push_back(event);
        if (event.type == SWHY_PROGRAM)
            files_.push_back(event.program.file);
        else if (event.type == SWHY_ENDPOINT)
            peers_.push_back(event.peer);
    }
    std::sort(events.begin(), events.end(), [](const auto& a, const auto& b) { return a.at < b.at; });
    return events;
}

void Tracer::add_death(const swhy_event& event, Record& record)
{
    const swhy_death& seen = event.death;
    Death death;
    death.pid = static_cast<std::int32_t>(event.pid);
    death.parent = static_cast<std::int32_t>(seen.parent);
    death.program = text_of(event.name);
    death.end = ending_from_status(static_cast<int>(seen.status), in_step(event.at));
    // The kernel also marks a process that was dying anyway, so that it can free its memory.
    death.oom = seen.oom != 0 && death.end.signal == SIGKILL && seen.signal.origin == SWHY_FROM_KERNEL;
    death.signal = convert(seen.signal);
    death.is_task = event.task == event.pid;
    for (const Task& task : record.tasks)
        if (task.pid == static_cast<std::int32_t>(event.task))
            death.task = task.id;
    // Such as a site's TaskEpilog: slurmstepd's child, but none of the job's.
    if (!death.task && event.pid != id_)
        return;
    for (const Program& program : record.runtime.programs)
        if (program.inode == seen.inode)
            death.path = program.path;

    // A handler may take a while over its backtrace; an older fault was one that the program outlived.
    constexpr Seconds longest_handler = 30;
    if (seen.fault.at != 0 && death.end.at - in_step(seen.fault.at) < longest_handler)
        death.fault = Fault{path_of(seen.fault.file), seen.fault.file.length > 0 ? seen.fault.offset : 0,
                            format("{:#x}", std::uint64_t{seen.fault.address})};
    constexpr const char* limit_names[SWHY_LIMITS] = {"as", "data", "nofile", "nproc", "memlock"};
    for (int limit = 0; limit < SWHY_LIMITS; ++limit)
        if (seen.limits[limit] <= INT64_MAX)
            death.limits[limit_names[limit]] = static_cast<std::int64_t>(seen.limits[limit]);

    const bool routine = !is_violent(death);
    record.deaths.push_back(std::move(death));
    if (thin_out(record.deaths, routine) && !routine)
        ++discarded_;
}

void Tracer::read_endpoints(Record& record)
{
    const auto time_of = [&](std::uint64_t at) { return at ? std::optional(in_step(at)) : std::nullopt; };
    for (const swhy_peer& peer : peers_) {
        swhy_endpoint seen{};
        if (!on_entry(BPF_MAP_LOOKUP_ELEM, map(endpoints_, "endpoints"), &peer, &seen))
            continue;
        // Slurm's daemons close each connection once they have answered.
        if (seen.failures == 0 && is_slurm_command(text_of(seen.program)))
            continue;
        Connection* connection = find_connection(record, address_of(peer.family, peer.address), peer.port);
        if (!connection)
            continue;
        connection->local_address = address_of(peer.family, seen.local_address);
        connection->program = text_of(seen.program);
        connection->pid = static_cast<std::int32_t>(seen.pid);
        connection->failures = seen.failures;
        connection->error = static_cast<int>(seen.error);
        connection->first_failed = time_of(seen.first_failed);
        connection->last_failed = time_of(seen.last_failed);
        connection->last_connected = time_of(seen.last_connected);
        connection->peer_closed = time_of(seen.peer_closed);
        const swhy_peer any_address{.step = id_, .port = peer.port};
        swhy_endpoint port{};
        if (on_entry(BPF_MAP_LOOKUP_ELEM, endpoints_, &any_address, &port) && port.pid == seen.pid &&
            port.last_connected > std::max(seen.last_connected, seen.last_failed))
            connection->connected_elsewhere = time_of(port.last_connected);
    }
}

bool Tracer::was_signalled(pid_t pid) const
{
    swhy_process process{};
    return on_entry(BPF_MAP_LOOKUP_ELEM, open_map("processes"), &pid, &process) && process.signal.at != 0;
}

void Tracer::preview(Record& record)
{
    previewing_ = true;
    drain(record);
}

void Tracer::accept_preview()
{
    previewing_ = false;
    for (const swhy_slot& slot : std::exchange(previewed_, {}))
        on_entry(BPF_MAP_DELETE_ELEM, events_, &slot);
}

void Tracer::drain(Record& record)
{
    swhy_step step{};
    if (!on_entry(BPF_MAP_LOOKUP_ELEM, steps_, &id_, &step))
        return;
    for (const swhy_event& event : take_events(step)) {
        if (event.type == SWHY_DEATH)
            add_death(event, record);
        else if (event.type == SWHY_LISTENER && event.peer.port != 0)
            record.network.listeners.push_back({event.peer.port, text_of(event.name),
                                                static_cast<std::int32_t>(event.pid), in_step(event.at)});
        else if (event.type == SWHY_PROGRAM && event.program.path.length > 0) {
            Program& program = record.runtime.programs.emplace_back();
            program.path = path_of(event.program.path);
            if (text_of(event.program.invoked) != program.path)
                program.invoked = text_of(event.program.invoked);
            program.inode = event.program.file.inode;
            program.at = in_step(event.at);
            program.in_container = event.program.in_container != 0;
        }
    }
    read_endpoints(record);
    record.slurm_signal = convert(step.slurm_signal);
    record.dropped_events = step.dropped + discarded_;
}

} // namespace swhy::node
