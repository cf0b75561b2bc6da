// What srun tells its user: the nodes' warnings while the step runs, and the cause if it fails.
// The store is read by a child process, so that one which hangs cannot hold srun.
#pragma once

#include "record/record.h"

namespace swhy::plugin {

struct Reporting {
    std::string config_file;
    bool expect_warnings = false; // Look for them even if the step is over in an instant.
    bool interactive = false;
    std::uint32_t tasks = 0;
};

// `step` holds the key and the launch.
void start_reporting(const Record& step, Reporting how);
void stop_following();

} // namespace swhy::plugin
