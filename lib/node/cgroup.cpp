#include "node/cgroup.h"

#include "base/format.h"

#include <algorithm>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

namespace swhy::node {
namespace {

// One line of /proc/PID/cgroup.
struct Membership {
    std::string controllers; // Empty for v2.
    std::string path;

    bool has(std::string_view controller) const
    {
        return contains("," + controllers + ",", format(",{},", controller));
    }
};

std::vector<Membership> parse_membership(std::string_view text)
{
    std::vector<Membership> lines;
    for (const std::string_view line : split(text, '\n'))
        if (const auto parts = split(line, ':'); parts.size() >= 3)
            lines.push_back(
                {std::string(parts[1]), std::string(line.substr(parts[0].size() + parts[1].size() + 2))});
    return lines;
}

// The path up to the end of its "step_" part; empty if it has none.
std::string step_part(const std::string& path)
{
    const std::size_t start = path.rfind("/step_");
    return start == std::string::npos ? "" : path.substr(0, path.find('/', start + 1));
}

std::uint64_t counter(std::string_view text, std::string_view name)
{
    for (const std::string_view line : split(text, '\n'))
        if (line.starts_with(name) && line.substr(name.size()).starts_with(' '))
            return parse_integer<std::uint64_t>(line.substr(name.size() + 1)).value_or(0);
    return 0;
}

Bytes number_in(const std::string& path)
{
    return parse_integer<Bytes>(read_value(path)).value_or(0);
}

// The folder and those below it. On v2 a job can make more of its own, so the walk is bounded.
Strings with_subfolders(const std::string& top)
{
    constexpr std::size_t most = 2048;
    Strings folders{top};
    for (std::size_t next = 0; next < folders.size() && folders.size() < most; ++next)
        for (const std::string& name : list_folder(folders[next]).value_or({})) {
            struct stat status {};
            std::string path = format("{}/{}", folders[next], name);
            if (!contains(name, ".") && lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode))
                folders.push_back(std::move(path));
        }
    return folders;
}

} // namespace

StepCgroup::StepCgroup(std::string_view membership, const std::string& root)
{
    for (const Membership& line : parse_membership(membership)) {
        const std::string step = step_part(line.path);
        if (step.empty())
            continue;
        if (line.has("freezer"))
            tracker_ = format("{}/{}{}", root, line.controllers, step);
        if (line.controllers.empty()) {
            job_ = format("{}{}", root, dir_name(step));
            tracker_ = step_ = format("{}{}/user", root, step);
            version_ = exists(step_ + "/memory.events") ? 2 : 0;
        }
        else if (line.has("memory")) {
            step_ = format("{}/{}{}", root, line.controllers, step);
            job_ = dir_name(step_);
            version_ = exists(step_) ? 1 : 0;
        }
        name_ = format("/{}/{}", base_name(dir_name(step)), base_name(step));
    }
}

Bytes StepCgroup::limit(const std::string& folder) const
{
    constexpr Bytes unlimited_on_v1 = Bytes{1} << 62;
    const Bytes bytes = number_in(folder + (version_ == 1 ? "/memory.limit_in_bytes" : "/memory.max"));
    return bytes < unlimited_on_v1 ? bytes : 0;
}

void StepCgroup::read_limits(Memory& memory) const
{
    memory.cgroup_version = version_;
    if (version_ == 0)
        return;
    memory.job_limit = limit(job_);
    memory.step_limit = limit(step_);
}

MemoryUse StepCgroup::use(const std::string& folder) const
{
    if (version_ == 0)
        return {};
    const std::string text = read_value(folder + "/memory.stat");
    const Bytes files = counter(text, version_ == 1 ? "total_cache" : "file");
    const Bytes tmpfs = counter(text, version_ == 1 ? "total_shmem" : "shmem");
    return {counter(text, version_ == 1 ? "total_rss" : "anon"), tmpfs, files > tmpfs ? files - tmpfs : 0};
}

MemoryUse StepCgroup::step_use() const
{
    return use(step_);
}

MemoryUse StepCgroup::job_use() const
{
    return use(job_);
}

std::uint32_t StepCgroup::oom_kills() const
{
    std::uint64_t kills = 0;
    if (version_ == 2)
        kills = counter(read_value(step_ + "/memory.events"), "oom_kill");
    else if (version_ == 1) // Each cgroup counts only its own.
        for (const std::string& folder : with_subfolders(step_))
            kills += counter(read_value(folder + "/memory.oom_control"), "oom_kill");
    return static_cast<std::uint32_t>(kills);
}

OomScope StepCgroup::oom_scope() const
{
    const auto reached = [&](const std::string& folder) {
        if (version_ == 2)
            return counter(read_value(folder + "/memory.events.local"), "oom") > 0;
        // With swap accounting, either limit can be the one that is hit.
        const Bytes most = limit(folder);
        return most > 0 && number_in(folder + "/memory.max_usage_in_bytes") >= most - most / 20;
    };
    if (version_ == 0)
        return OomScope::unknown;
    if (reached(step_) && limit(step_) < limit(job_))
        return OomScope::step;
    return reached(job_) || reached(step_) ? OomScope::job : OomScope::node;
}

bool StepCgroup::is_frozen() const
{
    if (tracker_.empty())
        return false;
    // Only v1 has the first file. FREEZING counts, since one process that cannot be frozen keeps it so.
    const std::string state = read_value(tracker_ + "/freezer.state");
    return state.empty() ? number_in(tracker_ + "/cgroup.freeze") == 1 : state != "THAWED";
}

std::optional<std::vector<pid_t>> StepCgroup::processes() const
{
    if (tracker_.empty())
        return std::nullopt;
    std::vector<pid_t> pids;
    for (const std::string& folder : with_subfolders(tracker_)) {
        const std::string text = read_value(folder + "/cgroup.procs");
        for (const std::string_view word : words(text))
            if (const auto pid = parse_integer<pid_t>(word))
                pids.push_back(*pid);
    }
    return pids;
}

Fd StepCgroup::watch_for_oom() const
{
    if (version_ == 2) {
        Fd changes(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
        inotify_add_watch(changes.get(), (step_ + "/memory.events").c_str(), IN_MODIFY);
        return changes;
    }
    if (version_ == 0)
        return {};
    Fd alarm(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    const auto control = open_file(step_ + "/memory.oom_control", O_RDONLY);
    if (!control ||
        !write_value(step_ + "/cgroup.event_control", format("{} {}", alarm.get(), control->get())))
        return {};
    return alarm;
}

CgroupExit::CgroupExit() : CgroupExit(read_value("/proc/thread-self/cgroup"), "/sys/fs/cgroup") {}

CgroupExit::CgroupExit(std::string_view membership, const std::string& root)
{
    for (const Membership& line : parse_membership(membership)) {
        const std::string step = step_part(line.path);
        if (step.empty() && !contains(line.path, "/job_"))
            continue;
        // On v2, Slurm keeps a cgroup beside the jobs for its own processes that belong to none. On v1,
        // moving a thread spares the machine-wide lock that moving a process takes.
        if (line.controllers.empty())
            doors_.push_back(
                {format("{}{}/system/cgroup.procs", root, dir_name(dir_name(step))), root + "/cgroup.procs"});
        else
            doors_.push_back({format("{}/{}/tasks", root, line.controllers)});
    }
}

bool CgroupExit::take() const
{
    const auto enter = [](const std::string& door) {
        const Fd file(open(door.c_str(), O_WRONLY | O_CLOEXEC));
        return file && write(file.get(), "0", 1) == 1;
    };
    return std::all_of(doors_.begin(), doors_.end(),
                       [&](const Strings& doors) { return std::any_of(doors.begin(), doors.end(), enter); });
}

} // namespace swhy::node
