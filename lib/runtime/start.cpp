#include "runtime/start.h"

#include "base/file.h"
#include "base/format.h"

#include <algorithm>
#include <cerrno>
#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

namespace swhy::runtime {
namespace {

constexpr int deepest_chain = 8;
constexpr Bytes head_size = 16 * kibibyte;

struct Machine {
    std::uint32_t number;
    std::string_view name; // As uname has it.
};
constexpr Machine machines[] = {{EM_X86_64, "x86_64"},
                                {EM_AARCH64, "aarch64"},
                                {EM_PPC64, "ppc64le"},
                                {EM_RISCV, "riscv64"},
                                {EM_S390, "s390x"}};

// slurmstepd exits with the errno; a shell or env with 127 for ENOENT, else 126.
Obstacle blocked(const std::string& subject, int error, std::string headline, std::string detail,
                 std::string advice)
{
    return {.subject = subject,
            .absent = error == ENOENT,
            .headline = std::move(headline),
            .detail = std::move(detail),
            .advice = std::move(advice),
            .codes = {error, error == ENOENT ? 127 : 126}};
}

// For these, some shells exit with 127 and others with 126.
Obstacle lacks_interpreter(const std::string& subject, std::string headline, std::string detail,
                           std::string advice)
{
    Obstacle obstacle = blocked(subject, ENOENT, std::move(headline), std::move(detail), std::move(advice));
    obstacle.codes.push_back(126);
    return obstacle;
}

// As Slurm and the shells search: a file that cannot be executed still counts, if there is no other.
std::string search(const std::string& name, const Environment& environment, const std::string& work_dir)
{
    const std::string search_path = lookup(environment, "PATH");
    std::string fallback;
    for (const std::string_view folder : split(search_path, ':')) {
        std::string path = absolute(name, absolute(folder, work_dir));
        struct stat status {};
        if (stat(path.c_str(), &status) != 0 || S_ISDIR(status.st_mode))
            continue;
        if (access(path.c_str(), X_OK) == 0)
            return path;
        if (fallback.empty())
            fallback = std::move(path);
    }
    return fallback;
}

std::optional<Obstacle> check_access(const std::string& path, const std::string& script)
{
    const std::string_view name = base_name(path);
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) {
        if (errno == EACCES)
            return blocked(path, EACCES, format("no permission to reach {}", name),
                           format("A folder on the way to {} is closed to you.", path),
                           "Check the permissions of its folders.");
        const std::string target = read_link(path);
        const std::string link = target.empty() ? "" : format(" It is a link to {}.", target);
        if (!script.empty())
            return lacks_interpreter(
                path, format("the interpreter {} is missing", path),
                format("The #! line of {} names {}, which does not exist.{}", script, path, link),
                "Name an interpreter that every node has.");
        return blocked(path, ENOENT, format("{} is missing", name),
                       format("{} does not exist.{}", path, link),
                       "Check the path, and that it is on a filesystem which the nodes share.");
    }
    if (!S_ISREG(status.st_mode))
        return blocked(path, EACCES, format("{} is not a program", name),
                       format("{} is {}.", path, S_ISDIR(status.st_mode) ? "a folder" : "not a regular file"),
                       "Check the path.");
    if (access(path.c_str(), X_OK) == 0)
        return std::nullopt;
    struct statvfs filesystem {};
    if (statvfs(path.c_str(), &filesystem) == 0 && (filesystem.f_flag & ST_NOEXEC))
        return blocked(path, EACCES, format("{} is on a noexec mount", name),
                       format("{} is on a filesystem that is mounted noexec.", path),
                       "Run it from another filesystem.");
    return blocked(path, EACCES, format("{} is not executable", name),
                   format("You have no execute permission on {} (mode {:o}).", path, status.st_mode & 07777),
                   format("chmod +x {}", path));
}

std::optional<Obstacle> check_machine(const std::string& path, std::string_view head)
{
    utsname host{};
    uname(&host);
    const Machine* built_for = nullptr;
    bool host_is_known = false;
    for (const Machine& machine : machines) {
        built_for = machine.number == (architecture(head) & 0xffff) ? &machine : built_for;
        host_is_known |= machine.name == host.machine;
    }
    if (!built_for || !host_is_known || built_for->name == host.machine)
        return std::nullopt;
    return blocked(path, ENOEXEC, format("{} is built for another architecture", base_name(path)),
                   format("{} is built for {}, and the node is {}.", path, built_for->name, host.machine),
                   "Build it on a node of this kind.");
}

std::optional<Obstacle> check_script(const std::string& path, std::string_view head)
{
    const std::string_view name = base_name(path);
    if (head.starts_with("\xef\xbb\xbf"))
        return blocked(path, ENOEXEC, format("{} begins with a byte-order mark", name),
                       format("{} begins with a UTF-8 byte-order mark, which hides its #! line.", path),
                       format("sed -i '1s/^\\xef\\xbb\\xbf//' {}", path));
    if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff"))
        return blocked(path, ENOEXEC, format("{} is saved as UTF-16", name),
                       format("{} begins with a UTF-16 byte-order mark.", path),
                       "Save it as UTF-8 without a byte-order mark.");
    if (!head.starts_with("#!"))
        return blocked(path, ENOEXEC, format("{} has no #! line", name),
                       format("{} is no Linux binary, and does not begin with #!.", path),
                       "Begin it with a line such as #!/bin/bash, or start it through its interpreter.");
    if (!head.substr(0, head.find('\n')).ends_with('\r'))
        return std::nullopt;
    Obstacle crlf =
        lacks_interpreter(path, format("{} has Windows line endings", name),
                          format("The lines of {} end in CRLF, so the carriage return becomes part of its "
                                 "#! line.",
                                 path),
                          format("sed -i 's/\\r$//' {}", path));
    crlf.absent = false;
    return crlf;
}

// The command that `env ARGUMENTS` runs; empty where its options are beyond us.
Strings through_env(const Strings& command, Environment& environment)
{
    for (std::size_t index = 1; index < command.size(); ++index) {
        const std::string& word = command[index];
        if (const std::size_t equals = word.find('='); !word.starts_with('-')) {
            if (equals == std::string::npos)
                return {command.begin() + static_cast<std::ptrdiff_t>(index), command.end()};
            environment[word.substr(0, equals)] = word.substr(equals + 1);
        }
        else if (word == "-u" && index + 1 < command.size())
            environment.erase(command[++index]);
        else if (word == "-i" || word == "-")
            environment.clear();
        else if (word != "-S" && word != "--")
            break;
    }
    return {};
}

Strings interpreter_of(std::string_view head)
{
    // pip writes this where the path of its Python is too long for a #! line.
    if (head.starts_with("#!/bin/sh\n'''exec' "))
        if (const auto parts = words(after(head, "'''exec' ")); !parts.empty() && !contains(parts[0], "$"))
            return {std::string(parts[0].starts_with('"') ? after(after(head, "'''exec' "), "\"", "\"")
                                                          : parts[0])};
    const auto parts = words(after(head, "#!"));
    return {parts.begin(), parts.end()};
}

} // namespace

std::string absolute(std::string_view path, std::string_view folder)
{
    std::string whole =
        path.starts_with('/') || folder.empty() ? std::string(path) : format("{}/{}", folder, path);
    for (const std::string_view noise : {"/./", "//"})
        for (std::size_t at; (at = whole.find(noise)) != std::string::npos;)
            whole.erase(at, noise.size() - 1);
    return whole;
}

std::uint32_t architecture(std::string_view head)
{
    constexpr std::size_t machine_at = offsetof(Elf64_Ehdr, e_machine);
    if (!head.starts_with(ELFMAG) || head.size() < machine_at + 2)
        return 0;
    const auto byte = [&](std::size_t at) -> std::uint32_t { return static_cast<unsigned char>(head[at]); };
    const std::size_t high = byte(EI_DATA) == ELFDATA2LSB ? 1 : 0;
    return byte(EI_CLASS) << 24 | byte(EI_DATA) << 16 | byte(machine_at + high) << 8 |
           byte(machine_at + 1 - high);
}

bool starts_in_container(const Environment& environment)
{
    return std::any_of(environment.begin(), environment.end(), [](const auto& variable) {
        const std::string_view name = variable.first;
        const auto ends_with = [&](std::string_view end) { return ends_with_any_case(name, end); };
        const bool names_one = name == "SLURM_CONTAINER" || ends_with("container_image") ||
                               ends_with("container_name") || ends_with("shifter_image");
        return names_one && !variable.second.empty() &&
               (contains(name, "SLURM_") || name.starts_with("PYXIS_"));
    });
}

std::string launch_type(const Environment& environment)
{
    if (environment.contains("SLURM_PMIX_MAPPING_SERV") || environment.contains("PMIX_RANK"))
        return "pmix";
    if (environment.contains("PMI_FD"))
        return "pmi2";
    const std::string named = lookup(environment, "SLURM_MPI_TYPE");
    return named.empty() && environment.contains("SLURM_STEP_NUM_TASKS") ? "none" : named;
}

Start trace_start(const Strings& command, const Environment& environment, const std::string& work_dir)
{
    Start start;
    for (const char* name : {"PATH", "LD_LIBRARY_PATH", "LD_PRELOAD"})
        if (const auto found = environment.find(name); found != environment.end())
            start.environment.insert(*found);
    Strings next = command;
    std::string script;
    for (int depth = 0; depth < deepest_chain && !next.empty() && !start.obstacle; ++depth) {
        if (base_name(next[0]) == "env") {
            next = through_env(next, start.environment);
            // Where execvp looks without one. Slurm's own search has no such default.
            start.environment.try_emplace("PATH", "/bin:/usr/bin");
            continue;
        }
        const std::string name = next[0];
        const bool searched = !contains(name, "/");
        std::string path = searched ? search(name, start.environment, work_dir) : "";
        // Slurm falls back on the working folder.
        if (!searched || (path.empty() && depth == 0 && exists(absolute(name, work_dir))))
            path = absolute(name, work_dir);
        if (path.empty()) {
            start.obstacle =
                blocked(name, ENOENT, format("{} is not on PATH", name),
                        format("No folder of PATH has {}{}.", name,
                               script.empty() ? "" : format(", which the #! line of {} names", script)),
                        "Check its spelling, load its module or environment, or give its full path on a "
                        "shared filesystem.");
            break;
        }
        if ((start.obstacle = check_access(path, script)))
            break;
        start.files.push_back(path);
        const auto head = read_head(path, head_size);
        if (!head) // It may be executable and not readable.
            break;
        if (architecture(*head) != 0) {
            start.obstacle = check_machine(path, *head);
            start.binary = true;
            start.names_mpi = contains(*head, "libmpi");
            break;
        }
        start.obstacle = check_script(path, *head);
        next = interpreter_of(*head);
        script = path;
    }
    if (start.obstacle)
        start.obstacle->program = start.files.empty() ? start.obstacle->subject : start.files.front();
    return start;
}

} // namespace swhy::runtime
