// What the plugin gives to swhy-step: a step to watch, or one that is over and only needs publishing.
#pragma once

#include "node/spool.h"

namespace swhy::node {

struct Handover {
    Identity user;
    std::int32_t stepd = 0;
    Seconds origin = 0; // When the step began, on the monotonic clock.
    std::string config_file;
    std::string slurm_commands; // The folder of scontrol and scancel.
    Mode mode = Mode::on;
    RuntimeCheck runtime_check = RuntimeCheck::warn;
    std::string cgroups; // A task's /proc/PID/cgroup, once the record has its tasks.
    Record record;
};

std::string serialize(const Handover& handover);
Result<Handover> parse_handover(std::string_view text);

} // namespace swhy::node
