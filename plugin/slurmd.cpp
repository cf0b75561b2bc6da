#include "plugin/slurmd.h"

#include "base/format.h"
#include "config/built_in.h"
#include "diagnose/signatures.h"
#include "net/variables.h"
#include "node/spool.h"
#include "runtime/table.h"

#include <unistd.h>

namespace swhy::plugin::slurmd {
namespace {

void report_problems(const Spank& spank, const Config& config)
{
    for (const std::string& argument : spank.unknown_arguments())
        slurm_error("swhy: unknown argument %s in plugstack.conf; the only one is conf=FILE",
                    argument.c_str());
    for (const Strings& problems : {config.problems, load_signatures(config).problems,
                                    net::variable_problems(config), runtime::Runtimes(config).problems()})
        for (const std::string& problem : problems)
            slurm_error("swhy: %s", problem.c_str());
}

// Returns why it is not loaded, if it was wanted.
std::string set_up_tracer(const Config& config)
{
    const std::string loader = format("{}/swhy-tracer", built_in::helper_folder);
    if (!exists(loader))
        return config.tracer ? "swhy was built without it" : "";
    const auto output = run({.arguments = {loader, config.tracer ? "load" : "unload"}, .timeout = 20});
    if (!output)
        return output.error().message;
    if (output->succeeded())
        return {};
    return output->out.empty() ? "its loader failed" : std::string(trim(output->out));
}

} // namespace

void start(const Spank& spank)
{
    const Config config = load_config(spank.config_file());
    report_problems(spank, config);
    const std::string tracer_problem = set_up_tracer(config);
    if (!tracer_problem.empty())
        slurm_info("swhy: running without the tracer: %s", tracer_problem.c_str());

    if (const auto spool = node::Spool::open(config); !spool)
        slurm_error("swhy: no spool, so records cannot wait for the store: %s",
                    spool.error().message.c_str());
    else if (const std::string note = spool->path("tracer-problem"); tracer_problem.empty())
        unlink(note.c_str());
    else
        static_cast<void>(replace_file(note, tracer_problem));

    const std::string watcher = format("{}/swhy-step", built_in::helper_folder);
    if (const auto started = start_detached({{watcher, "--recover", spank.config_file()}}); !started)
        slurm_error("swhy: no records will be kept: %s", started.error().message.c_str());
}

} // namespace swhy::plugin::slurmd
