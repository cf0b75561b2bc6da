// SPANK's entry points. Each only passes its call to the file for the present context.
#include "plugin/slurmd.h"
#include "plugin/stepd.h"
#include "plugin/submit.h"
#include "plugin/task.h"

#include <exception>

extern "C" {
#include <slurm/slurm_version.h>

// Without these, C++ would give the constants of SPANK_PLUGIN internal linkage.
extern const char plugin_name[];
extern const char plugin_type[];
extern const unsigned int plugin_version;
extern const unsigned int spank_plugin_version;
SPANK_PLUGIN(swhy, 1)
}

namespace {

using swhy::plugin::Spank;
using Hook = void (*)(const Spank&);

struct Hooks {
    Hook in_client = nullptr; // srun, sbatch and salloc.
    Hook in_stepd = nullptr;
    Hook in_slurmd = nullptr;
};

// Always succeeds: under `required`, an error from most hooks drains the node.
int dispatch(spank_t handle, int count, char** arguments, Hooks hooks) noexcept
{
    const spank_context_t context = spank_context();
    const Hook hook = context == S_CTX_LOCAL || context == S_CTX_ALLOCATOR ? hooks.in_client
                      : context == S_CTX_REMOTE                            ? hooks.in_stepd
                      : context == S_CTX_SLURMD                            ? hooks.in_slurmd
                                                                           : nullptr;
    try {
        if (hook)
            hook(Spank(handle, count, arguments));
    }
    catch (const std::exception& error) {
        slurm_verbose("swhy: gave up a hook: %s", error.what());
    }
    return ESPANK_SUCCESS;
}

} // namespace

using namespace swhy::plugin;

extern "C" {

int slurm_spank_init(spank_t handle, int count, char** arguments)
{
    // slurmstepd must know the options too, or it complains of each one that it is sent.
    return dispatch(handle, count, arguments,
                    {submit::register_options, submit::register_options, slurmd::start});
}

int slurm_spank_init_post_opt(spank_t handle, int count, char** arguments)
{
    return dispatch(handle, count, arguments, {submit::prepare_job, stepd::begin});
}

int slurm_spank_local_user_init(spank_t handle, int count, char** arguments)
{
    return dispatch(handle, count, arguments, {.in_client = submit::launch_step});
}

int slurm_spank_task_post_fork(spank_t handle, int count, char** arguments)
{
    return dispatch(handle, count, arguments, {.in_stepd = stepd::task_forked});
}

int slurm_spank_task_init(spank_t handle, int count, char** arguments)
{
    return dispatch(handle, count, arguments, {.in_stepd = task::prepare});
}

int slurm_spank_task_exit(spank_t handle, int count, char** arguments)
{
    return dispatch(handle, count, arguments, {.in_stepd = stepd::task_ended});
}

int slurm_spank_exit(spank_t handle, int count, char** arguments)
{
    return dispatch(handle, count, arguments, {submit::finish, stepd::finish});
}
}
