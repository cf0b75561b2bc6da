#include "runtime/launch.h"

#include "base/file.h"
#include "base/format.h"
#include "runtime/packages.h"
#include "runtime/reference.h"
#include "runtime/requirement.h"
#include "runtime/version.h"

#include <algorithm>
#include <gnu/libc-version.h>
#include <unistd.h>

namespace swhy::runtime {
namespace {

// sbatch, srun and the node may each meet a shim that hangs, and together must stay under 2 s.
constexpr Seconds shim_patience = 0.6;
constexpr int farthest_driver = 4;

// A driver often writes its own path into the jobs that it submits, and need not be on PATH.
void add_driver(std::vector<RuntimeVersion>& found, const Runtimes& runtimes, const Environment& environment)
{
    Probe probe(runtimes, environment);
    pid_t pid = getppid();
    for (int step = 0; step < farthest_driver && pid > 1; ++step) {
        const std::string folder = format("/proc/{}", pid);
        if (const std::string program = read_link(folder + "/exe"); runtimes.for_program(program)) {
            const std::string line = read_value(folder + "/cmdline", 4 * kibibyte);
            const auto arguments = split(line, '\0');
            auto runtime = probe.program(program);
            if (!runtime || runtime->version.empty())
                return;
            runtime->driver = true;
            found.push_back(*runtime);
            if (arguments.size() > 1 && arguments[1].starts_with('/'))
                if (auto package = console_script(std::string(arguments[1])))
                    found.push_back(std::move(*package));
            return;
        }
        const std::string status = read_value(folder + "/status", kibibyte);
        pid = parse_integer<pid_t>(trim(after(status, "\nPPid:"))).value_or(0);
    }
}

void check_requirement(const Requirement& requirement, const std::vector<RuntimeVersion>& of_command,
                       Probe& probe, LaunchCheck& check)
{
    const std::string& name = requirement.runtime->name;
    const auto used = std::find_if(of_command.begin(), of_command.end(),
                                   [&](const RuntimeVersion& runtime) { return runtime.name == name; });
    const auto found = used != of_command.end() ? *used : probe.installed(*requirement.runtime);
    const std::string asked = "--require-runtime=" + requirement.text();
    if (!found)
        check.refusal =
            Notice{Kind::runtime_mismatch, format("{} is not met: there is no {} here.", asked, name),
                   "Load its module or environment before you submit, or choose other nodes."};
    else if (found->version.empty() && !requirement.version.empty())
        // A slow filesystem is no reason to refuse a job.
        check.warnings.push_back(
            {Kind::unknown,
             printable(format("{} was not checked: {} did not tell its version.", asked, found->path))});
    else if (!requirement.is_met_by(found->version))
        check.refusal = Notice{Kind::runtime_mismatch,
                               printable(format("{} is not met: {} is {} here ({}).", asked, name,
                                                found->version, show_path(found->path, found->real_path))),
                               "Load another version before you submit, or choose other nodes."};
}

// A shim is worth its cost only if its answer can be compared with something.
bool has_references(const Record& record)
{
    return record.launch ? !record.launch->runtimes.empty()
                         : record.submission && !record.submission->runtimes.empty();
}

} // namespace

Status check_requirements(std::string_view list, const Config& config)
{
    const Runtimes runtimes(config);
    if (const auto parsed = parse_requirements(list, runtimes); !parsed)
        return parsed.error();
    return Done{};
}

std::vector<RuntimeVersion> survey(const Config& config, const Environment& environment)
{
    const Runtimes runtimes(config);
    Probe probe(runtimes, environment, shim_patience);
    const std::string search_path = lookup(environment, "PATH");
    std::vector<RuntimeVersion> found;
    for (const Runtime& row : runtimes.rows()) {
        for (const std::string& name : row.on_path) {
            const std::string path = absolute(find_program(name, search_path), "");
            if (auto runtime = path.starts_with('/') ? probe.program(path) : std::nullopt;
                runtime && !runtime->version.empty()) {
                runtime->search = fingerprint(search_path);
                found.push_back(std::move(*runtime));
            }
        }
    }
    add_driver(found, runtimes, environment);
    return found;
}

std::vector<RuntimeVersion> survey_command(const Config& config, const Environment& environment,
                                           const Strings& command)
{
    if (starts_in_container(environment))
        return {};
    const Runtimes runtimes(config);
    Probe probe(runtimes, environment, shim_patience);
    auto found = runtimes_of(trace_start(command, environment, real_path(".")), probe);
    std::erase_if(found, [](const RuntimeVersion& runtime) { return runtime.version.empty(); });
    return found;
}

void describe(Fields& field, LaunchCheck& check)
{
    field("facts", check.facts)("warnings", check.warnings)("refusal", check.refusal);
}

LaunchCheck check_launch(const Config& config, const Environment& environment, const Record& record,
                         RuntimeCheck mode, std::string_view requirements)
{
    LaunchCheck check{.facts = record.runtime};
    RuntimeFacts& facts = check.facts;
    facts.unchecked = mode == RuntimeCheck::off;
    facts.container = starts_in_container(environment);
    if (facts.container)
        return check;
    if (!record.is_batch())
        facts.mpi_type = launch_type(environment);
    facts.glibc = gnu_get_libc_version();

    const Start start = trace_start(record.command, environment, real_path("."));
    if (start.obstacle)
        facts.obstacles.emplace_back(*start.obstacle).direct = true;
    facts.wants_inspection = start.names_mpi && record.task_count > 1;

    const Runtimes runtimes(config);
    const bool may_ask = !requirements.empty() || (!facts.unchecked && has_references(record));
    Probe probe(runtimes, environment, may_ask ? shim_patience : 0);
    std::vector<RuntimeVersion> of_command = runtimes_of(start, probe);
    for (RuntimeVersion& runtime : of_command) {
        if (runtime.version.empty())
            continue;
        runtime.reference = find_reference(runtime, Seen::as_command, record, runtimes, start.environment);
        facts.runtimes.push_back(runtime);
        auto notice = facts.unchecked ? std::nullopt : notice_for(runtime);
        if (notice && mode == RuntimeCheck::block) {
            notice->advice += " To run anyway: --runtime-check=warn";
            check.refusal = std::move(notice);
        }
        else if (notice)
            check.warnings.push_back(std::move(*notice));
    }
    if (check.refusal)
        return check;

    // What is malformed was refused at submission.
    for (const Requirement& requirement : parse_requirements(requirements, runtimes).value_or({}))
        if (!check.refusal)
            check_requirement(requirement, of_command, probe, check);
    if (check.refusal && !environment.contains("PATH"))
        check.refusal->advice = "The step has no PATH, as under --export=NONE. Load the runtime before srun "
                                "and give that --export=ALL, or start it by its full path.";
    return check;
}

bool is_runtime_program(const Runtimes& runtimes, const Program& program)
{
    return runtimes.for_program(program.path) ||
           (!program.invoked.empty() && runtimes.for_program(program.invoked));
}

bool is_telling_library(std::string_view path)
{
    const std::string_view name = base_name(path);
    for (const std::string_view start : {"libmpi.so", "libmpich.so", "libnccl.so", "libcudart", "libcuda.so"})
        if (name.starts_with(start))
            return true;
    return !package_folder(path).empty();
}

bool is_telling_library(const Runtimes& runtimes, std::string_view path)
{
    return is_telling_library(path) || runtimes.is_site_library(path);
}

} // namespace swhy::runtime
