// swhy-step: takes a step from the plugin on standard input. It watches one that runs, with the plugin's
// channel as descriptor 3, and publishes one that is over.
// swhy-step --recover CONFIG: at slurmd's start, publishes what an earlier life of the node left.
#include "helpers/step/courier.h"
#include "helpers/step/watcher.h"
#include "node/publisher.h"

#include <csignal>
#include <cstdio>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace swhy;

namespace {

void recover(const Config& config)
{
    if (auto spool = node::Spool::open(config)) {
        spool->recover(true);
        node::publish(config, *spool);
    }
}

// slurmstepd may have taken on the job's umask and limits, and is immune to the OOM killer.
void shed_inheritance()
{
    umask(022);
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    static_cast<void>(write_value("/proc/self/oom_score_adj", "0"));
}

} // namespace

int main(int argc, char** argv)
{
    constexpr int channel_descriptor = 3;
    shed_inheritance();
    if (argc == 3 && std::string_view(argv[1]) == "--recover") {
        recover(load_config(argv[2]));
        return 0;
    }
    struct stat input {};
    if (argc != 1 || fstat(STDIN_FILENO, &input) != 0 || !S_ISREG(input.st_mode)) {
        std::fputs("swhy-step is started by spank_swhy.so, not by hand\n", stderr);
        return 2;
    }
    // Slurm may have moved slurmstepd just as that was starting this.
    if (!node::CgroupExit().take()) {
        node::log_problem(system_error("no record of this step: cannot leave its cgroup").message);
        return 1;
    }
    auto step = node::parse_handover(read_some(STDIN_FILENO, largest_record).value_or(""));
    if (!step) {
        node::log_problem("no record of this step: cannot read the plugin's request: " +
                          step.error().message);
        return 1;
    }
    if (step->record.phase == Phase::running)
        step::Watcher(node::Channel(Fd(channel_descriptor)), std::move(*step)).run();
    else
        step::run_courier(std::move(*step));
    return 0;
}
