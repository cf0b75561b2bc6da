// `swhy check -- COMMAND`: the checks of a launch and of a failure, made without running COMMAND.
#pragma once

#include "config/config.h"
#include "diagnose/verdict.h"
#include "record/runtime.h"

namespace swhy::runtime {

struct NodeCheck {
    std::string host;
    std::string program;                  // The binary that the command comes to.
    std::vector<RuntimeVersion> runtimes; // The command's; with no command, those on PATH.
    std::optional<Obstacle> obstacle;
    std::optional<MpiFacts> mpi;
    Strings cpu_features;
};

void describe(Fields& field, NodeCheck& check);

// As the user, in a task on each node and on the submit host. The command may be empty.
NodeCheck check_node(const Config& config, const Environment& environment, const Strings& command);
std::vector<Finding> compare_checks(const Config& config, const NodeCheck& submit_host,
                                    const std::vector<NodeCheck>& nodes);

} // namespace swhy::runtime
