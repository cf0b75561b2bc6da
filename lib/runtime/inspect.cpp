#include "runtime/inspect.h"

#include "base/file.h"
#include "runtime/loader.h"
#include "runtime/mpi.h"
#include "runtime/packages.h"
#include "runtime/reference.h"
#include "runtime/version.h"

#include <algorithm>
#include <sys/stat.h>
#include <unistd.h>

namespace swhy::runtime {
namespace {

constexpr std::size_t most_suspects = 8;
// What is left undone by then is done by the next call.
constexpr Seconds patience = 0.6;

bool ran_on_host(const Program& program)
{
    struct stat status {};
    return !program.in_container && stat(program.path.c_str(), &status) == 0 &&
           (program.inode == 0 || program.inode == status.st_ino);
}

std::string log_tail(const std::string& path)
{
    constexpr off_t size = 8 * kibibyte;
    const auto fd = open_regular(path);
    if (!fd)
        return {};
    lseek(fd->get(), std::max<off_t>(lseek(fd->get(), 0, SEEK_END) - size, 0), SEEK_SET);
    return read_some(fd->get(), size).value_or("");
}

// A shell's failed execve leaves no event that names the file, but its complaint does:
// "job.sh: line 3: ./step.sh: Permission denied", or "sh: 1: ./step.sh: not found".
std::string_view program_complained_of(std::string_view line)
{
    if (const std::size_t end = line.find(": error while loading shared libraries"); end != line.npos)
        return line.substr(0, end);
    const auto parts = split(line, ':');
    for (std::size_t index = 1; index + 2 < parts.size(); ++index) {
        const std::string_view place = trim(parts[index]);
        if (parse_integer<unsigned>(place.substr(place.starts_with("line ") ? 5 : 0)))
            return trim(parts[index + (trim(parts[index + 1]) == "exec" ? 2 : 1)]);
    }
    // bash 5.3 gives no line here: "job.sh: ./step.sh: /bin/sh^M: bad interpreter: ...".
    for (std::size_t index = 2; index < parts.size(); ++index)
        if (trim(parts[index]) == "bad interpreter")
            return trim(parts[index - 2]);
    return {};
}

// The latest first.
Strings programs_complained_of(std::string_view log, const std::string& work_dir)
{
    Strings paths;
    const auto lines = split(log, '\n');
    for (auto line = lines.rbegin(); line != lines.rend() && paths.size() < most_suspects; ++line) {
        const std::string_view name = program_complained_of(*line);
        const std::string path = absolute(name, work_dir);
        // The script may have changed its folder, so a relative path that leads nowhere proves nothing.
        if (contains(name, "/") && !contains(paths, path) && (name.starts_with('/') || exists(path)))
            paths.push_back(path);
    }
    return paths;
}

class Inspection {
public:
    Inspection(const Config& config, Record& record)
        : record_(record), facts_(record.runtime), runtimes_(config), probe_(runtimes_, record.variables),
          start_(trace_start(record.command, record.variables, record.work_dir))
    {
    }

    void run()
    {
        if (start_.binary && !start_.obstacle && (start_.names_mpi || any_task_failed()))
            linkage_ = trace_linkage(start_.files.back(), start_.environment, record_.work_dir);
        find_obstacles();
        find_programs();
        find_libraries();
    }

private:
    bool any_task_failed() const
    {
        return std::any_of(record_.tasks.begin(), record_.tasks.end(),
                           [](const Task& task) { return task.end && task.end->failed(); });
    }

    bool any_container() const
    {
        // Any other program may just have been rebuilt or removed since it ran.
        return std::any_of(facts_.programs.begin(), facts_.programs.end(), [&](const Program& program) {
            return program.in_container || (runtimes_.for_program(program.path) && !ran_on_host(program));
        });
    }

    void add(RuntimeVersion runtime, Seen seen)
    {
        if (runtime.version.empty())
            return;
        runtime.reference = find_reference(runtime, seen, record_, runtimes_, record_.variables);
        // A shim may have told 3.11.2, where the file that it runs tells only 3.11.
        for (RuntimeVersion& known : facts_.runtimes)
            if (known.name == runtime.name && (known.version + ".").starts_with(runtime.version + ".")) {
                if (!known.reference && runtime.reference)
                    known = std::move(runtime);
                return;
            }
        facts_.runtimes.push_back(std::move(runtime));
    }

    void find_programs()
    {
        StringMap shims; // By runtime: a shim that has run, whose target comes next.
        for (const Program& program : facts_.programs) {
            const bool named = runtimes_.for_program(program.path) || runtimes_.for_program(program.invoked);
            if (!named || deadline_.passed() || !ran_on_host(program))
                continue;
            std::vector<RuntimeVersion> found;
            // A relative path says nothing once a script has changed its folder, so it must lead to the file.
            const Start start = trace_start({absolute(program.invoked, record_.work_dir)}, record_.variables,
                                            record_.work_dir);
            const bool by_path = !program.invoked.empty() && !start.files.empty() &&
                                 real_path(start.files.back()) == real_path(program.path);
            if (by_path)
                found = runtimes_of(start, probe_);
            else if (auto runtime = probe_.program(program.path))
                found.push_back(std::move(*runtime));
            for (RuntimeVersion& runtime : found) {
                if (runtime.version.empty()) {
                    shims[runtime.name] = runtime.path;
                    continue;
                }
                if (const auto shim = shims.extract(runtime.name))
                    runtime.path = shim.mapped();
                add(std::move(runtime), by_path ? Seen::by_path : Seen::as_file);
            }
        }
    }

    void find_libraries()
    {
        // A mapped path does not say whose root folder it is under.
        if (any_container())
            return;
        Strings libraries = facts_.libraries;
        for (const Death& death : record_.deaths)
            if (death.fault)
                libraries.push_back(death.fault->file);
        if (!linkage_.obstacle)
            for (const std::string& library : linkage_.libraries)
                if (const Runtime* row = runtimes_.for_library(real_path(library));
                    row && row->name != "glibc")
                    libraries.push_back(library);

        Strings folders;
        for (const Package& package : facts_.packages)
            folders.push_back(package.path);
        std::optional<RuntimeVersion> mpi;
        for (const std::string& library : libraries) {
            if (auto runtime = probe_.library(library)) {
                if (is_mpi(*runtime) && !mpi)
                    mpi = runtime;
                add(std::move(*runtime), Seen::as_file);
            }
            const std::string_view folder = package_folder(library);
            if (!folder.empty() && !contains(folders, folder) && !deadline_.passed()) {
                folders.emplace_back(folder);
                add(package_of(library));
            }
        }
        for (RuntimeVersion& runtime : facts_.runtimes)
            probe_.check_needs(runtime, facts_.runtimes);
        if (mpi && !facts_.mpi)
            note_mpi(*mpi);
    }

    void add(std::optional<Package> package)
    {
        const auto is_same = [&](const Package& known) {
            return known.name == package->name && known.version == package->version;
        };
        if (package && std::none_of(facts_.packages.begin(), facts_.packages.end(), is_same))
            facts_.packages.push_back(std::move(*package));
    }

    // Many a serial program maps MPI through HDF5 or the like, and never starts it.
    std::string mpi_program() const
    {
        if (links_mpi(linkage_.needed))
            return start_.files.back();
        for (const Package& package : facts_.packages)
            if (contains(Strings{"mpi4py", "Rmpi", "pbdMPI"}, package.name))
                return package.name;
        for (const Program& program : facts_.programs)
            if (!deadline_.passed() && links_mpi(needed_libraries(program.path)))
                return program.path;
        return {};
    }

    void note_mpi(const RuntimeVersion& mpi)
    {
        const bool has_launcher =
            std::any_of(start_.files.begin(), start_.files.end(), is_mpi_launcher) ||
            std::any_of(facts_.programs.begin(), facts_.programs.end(),
                        [](const Program& program) { return is_mpi_launcher(program.path); });
        const std::string program = has_launcher || facts_.mpi_type.empty() ? "" : mpi_program();
        if (program.empty())
            return;
        MpiFacts& facts = facts_.mpi.emplace(examine_mpi(mpi, start_.environment));
        facts.program = program;
        facts.launched_with = facts_.mpi_type;
    }

    void add(const std::optional<Obstacle>& obstacle, bool direct)
    {
        const auto is_same = [&](const Obstacle& known) { return known.subject == obstacle->subject; };
        if (obstacle && std::none_of(facts_.obstacles.begin(), facts_.obstacles.end(), is_same))
            facts_.obstacles.emplace_back(*obstacle).direct = direct;
    }

    void find_obstacles()
    {
        // What stops the command's own execve was seen at launch, from inside the job's namespaces.
        if (any_task_failed())
            add(linkage_.obstacle, true);
        if (any_container())
            return;
        Strings suspects;
        bool shell_gave_up = false;
        const auto note = [&](const Ending& end) { shell_gave_up |= end.code == 126 || end.code == 127; };
        for (const Task& task : record_.tasks)
            note(task.end.value_or(Ending{}));
        for (const Death& death : record_.deaths)
            note(death.end);
        if (shell_gave_up)
            suspects = programs_complained_of(
                log_tail(record_.error_output.empty() ? record_.output : record_.error_output),
                record_.work_dir);
        for (auto death = record_.deaths.rbegin(); death != record_.deaths.rend(); ++death)
            if ((death->end.code == 127 || (death->end.code == 1 && any_task_failed())) &&
                !death->path.empty() && !contains(suspects, death->path))
                suspects.push_back(death->path);
        suspects.resize(std::min(suspects.size(), most_suspects));

        for (const std::string& suspect : suspects) {
            const Start start = trace_start({suspect}, record_.variables, record_.work_dir);
            if (start.obstacle)
                add(start.obstacle, false);
            else if (start.binary && !deadline_.passed())
                add(trace_linkage(start.files.back(), start.environment, record_.work_dir).obstacle, false);
        }
    }

    const Record& record_;
    RuntimeFacts& facts_;
    const Deadline deadline_{patience};
    const Runtimes runtimes_;
    Probe probe_;
    const Start start_;
    Linkage linkage_; // Of the step's command.
};

} // namespace

std::vector<Notice> inspect(const Config& config, Record& record)
{
    const RuntimeFacts& facts = record.runtime;
    if (facts.container || record.refusal)
        return {};
    Inspection(config, record).run();
    if (facts.unchecked)
        return {};

    std::vector<Notice> notices;
    for (const RuntimeVersion& runtime : facts.runtimes)
        if (auto notice = notice_for(runtime))
            notices.push_back(std::move(*notice));
    if (facts.mpi && is_mislaunched(*facts.mpi) && record.task_count > 1)
        notices.push_back(notice_for(*facts.mpi));
    std::erase_if(notices, [&](const Notice& notice) {
        return std::any_of(record.warnings.begin(), record.warnings.end(),
                           [&](const Notice& given) { return given.message == notice.message; });
    });
    return notices;
}

} // namespace swhy::runtime
