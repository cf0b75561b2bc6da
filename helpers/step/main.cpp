// swhy-step: the plugin starts one for each step, with its channel as descriptor 3.
// swhy-step --recover CONFIG: at slurmd's start, publishes what an earlier life of the node left.
#include "helpers/step/watcher.h"
#include "node/publisher.h"

#include <csignal>
#include <cstdio>
#include <poll.h>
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

std::optional<node::Begin> await_begin(node::Channel& channel)
{
    Fd none;
    while (channel) {
        pollfd ready{channel.descriptor(), POLLIN, 0};
        poll(&ready, 1, -1);
        if (auto message = channel.receive(none))
            return std::move(message->begin);
    }
    return std::nullopt;
}

} // namespace

int main(int argc, char** argv)
{
    constexpr int channel_descriptor = 3;
    struct stat given {};
    shed_inheritance();
    if (argc == 3 && std::string_view(argv[1]) == "--recover") {
        recover(load_config(argv[2]));
        return 0;
    }
    if (argc != 1 || fstat(channel_descriptor, &given) != 0 || !S_ISSOCK(given.st_mode)) {
        std::fputs("swhy-step is started by spank_swhy.so, not by hand\n", stderr);
        return 2;
    }
    // Anything that stays in the step's cgroup and gets stuck would drain the node.
    if (const auto left = node::leave_job_cgroups(); !left) {
        node::log_problem("no record of this step: cannot leave its cgroup: " + left.error().message);
        return 1;
    }
    node::Channel channel{Fd(channel_descriptor)};
    auto begin = await_begin(channel);
    if (!begin)
        return 1;
    step::Watcher(std::move(channel), std::move(*begin)).run();
    return 0;
}
