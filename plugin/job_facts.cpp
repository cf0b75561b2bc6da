#include "plugin/job_facts.h"

#include "base/format.h"
#include "config/built_in.h"
#include "net/interfaces.h"
#include "net/pin.h"
#include "plugin/carried.h"

#include <algorithm>
#include <cstdlib>
#include <fnmatch.h>
#include <sys/utsname.h>

namespace swhy::plugin {
namespace {

// None of these holds a secret in any common use.
constexpr std::string_view allowed_variables[] = {
    "CONDA_PREFIX",
    "CUDA_VISIBLE_DEVICES",
    "HOME",
    "JAVA_HOME",
    "JULIA_DEPOT_PATH",
    "JULIA_NUM_THREADS",
    "JULIA_PROJECT",
    "LANG",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "LOADEDMODULES",
    "MASTER_ADDR",
    "MASTER_PORT",
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OMP_STACKSIZE",
    "OPENBLAS_NUM_THREADS",
    "PATH",
    "PYTHONHOME",
    "PYTHONPATH",
    "R_HOME",
    "R_LIBS",
    "R_LIBS_SITE",
    "R_LIBS_USER",
    "SLURM_CPUS_PER_TASK",
    "SLURM_JOB_USER",
    "SLURM_MEM_PER_CPU",
    "SLURM_MEM_PER_GPU",
    "SLURM_MEM_PER_NODE",
    "SLURM_MPI_TYPE",
    "TMPDIR",
    "VIRTUAL_ENV",
};

RecordKey make_key(const Spank& spank, const Environment& environment)
{
    const char* node = std::getenv("SLURMD_NODENAME");
    RecordKey key{.owner = spank.item<uid_t>(S_JOB_UID),
                  .cluster = cluster_name(environment),
                  .job = spank.item<std::uint32_t>(S_JOB_ID),
                  .restart =
                      parse_integer<std::uint32_t>(lookup(environment, "SLURM_RESTART_COUNT")).value_or(0),
                  .step = spank.step(),
                  .node = node ? node : host_name(),
                  .started = wall_now()};
    // A job that is submitted from an array task inherits that task's variables, so Slurm's word comes first.
    constexpr std::uint32_t no_value = 0xfffffffe;
    if (const auto array = spank.item<std::uint32_t>(S_JOB_ARRAY_ID);
        key.step == "batch" && array != 0 && array < no_value) {
        key.array_job = array;
        key.array_task = spank.item<std::uint32_t>(S_JOB_ARRAY_TASK_ID);
        if (key.array_task >= no_value)
            key.array_job = key.array_task = std::nullopt;
    }
    else if (key.step != "batch")
        inherit_array(environment, key);
    find_heterogeneous_job(environment, key);
    return key;
}

ArrayShape array_shape(const Environment& environment)
{
    const auto number = [&](const char* name) {
        return parse_integer<std::uint32_t>(lookup(environment, format("SLURM_ARRAY_TASK_{}", name)))
            .value_or(0);
    };
    return {number("COUNT"), number("MIN"), number("MAX"), number("STEP")};
}

Limits propagated_limits(const Environment& environment)
{
    Limits limits;
    for (const char* name : {"AS", "DATA", "NOFILE", "NPROC", "MEMLOCK", "STACK"}) {
        // A leading U marks one that the user asked for with --propagate.
        const std::string value = lookup(environment, format("SLURM_RLIMIT_{}", name));
        if (const auto limit = parse_integer<std::int64_t>(value.substr(value.starts_with('U') ? 1 : 0)))
            limits[lower(name)] = *limit;
    }
    return limits;
}

} // namespace

Identity job_user(const Spank& spank)
{
    Identity user{spank.item<uid_t>(S_JOB_UID), spank.item<gid_t>(S_JOB_GID)};
    gid_t* groups = nullptr;
    int count = 0;
    if (spank_get_item(spank.handle(), S_JOB_SUPPLEMENTARY_GIDS, &groups, &count) == ESPANK_SUCCESS && groups)
        user.groups.assign(groups, groups + count);
    return user;
}

Record begin_record(const Spank& spank, const Environment& environment)
{
    const auto text = [&](const char* name, std::size_t limit) {
        return clip(lookup(environment, name), limit);
    };
    Record record;
    record.writer = built_in::version;
    record.key = make_key(spank, environment);
    record.job_name = text("SLURM_JOB_NAME", 256);
    record.partition = running_partition(text("SLURM_JOB_PARTITION", 256));
    record.job_nodes = text("SLURM_JOB_NODELIST", 16 * kibibyte);
    record.step_nodes = record.is_batch() ? record.key.node : text("SLURM_STEP_NODELIST", 16 * kibibyte);
    if (!record.is_batch()) {
        record.node_index = spank.item<std::uint32_t>(S_JOB_NODEID);
        record.node_count = spank.item<std::uint32_t>(S_JOB_NNODES);
        record.task_count = spank.item<std::uint32_t>(S_JOB_TOTAL_TASK_COUNT);
        record.launch = unpack<Launch>(environment, launch_variable);
    }
    // Without --mpi, srun settles on the site's default only after its plugins have run.
    if (record.launch && record.launch->mpi.empty())
        record.launch->mpi = text("SLURM_MPI_TYPE", 64);
    record.cpus = spank.item<std::uint16_t>(S_JOB_NCPUS);
    record.memory.allocated = spank.item<std::uint64_t>(S_JOB_ALLOC_MEM) * mebibyte;
    if (utsname system{}; uname(&system) == 0)
        record.kernel = system.release;
    if (const char* version = spank.item<char*>(S_SLURM_VERSION))
        record.slurm_version = version;
    record.command = spank.command();
    record.work_dir =
        text(record.is_batch() || !environment.contains("PWD") ? "SLURM_SUBMIT_DIR" : "PWD", 4 * kibibyte);
    record.limits = propagated_limits(environment);
    if (record.is_batch() && record.key.array_job)
        record.array = array_shape(environment);
    record.submission = unpack<Submission>(environment, submission_variable);
    record.network.interfaces = net::list_interfaces();
    return record;
}

StringMap recordable_variables(const Config& config, const Environment& environment)
{
    constexpr std::size_t longest_value = 16 * kibibyte;
    std::size_t room = 64 * kibibyte;
    const Strings network_names = net::variable_names(config);
    StringMap chosen;
    for (const auto& entry : environment) {
        const std::string& name = entry.first;
        const auto matches = [&](const std::string& glob) {
            return fnmatch(glob.c_str(), name.c_str(), 0) == 0;
        };
        const bool allowed =
            std::find(std::begin(allowed_variables), std::end(allowed_variables), name) !=
                std::end(allowed_variables) ||
            contains(network_names, name) ||
            std::any_of(config.record_variables.begin(), config.record_variables.end(), matches);
        const std::size_t size = name.size() + std::min(entry.second.size(), longest_value);
        if (allowed && size <= room) {
            chosen[name] = clip(entry.second, longest_value);
            room -= size;
        }
    }
    return chosen;
}

Strings recordable_command(const Strings& command)
{
    constexpr std::size_t most_arguments = 32;
    Strings kept;
    for (const std::string& word : command)
        if (kept.size() < most_arguments)
            kept.push_back(clip(word, kept.empty() ? 4 * kibibyte : 512));
    return kept;
}

} // namespace swhy::plugin
