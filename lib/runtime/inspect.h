// The slower look at what a step ran. It runs as the user on the node, reads files and runs nothing.
#pragma once

#include "config/config.h"
#include "record/record.h"

namespace swhy::runtime {

// Fills in record.runtime: versions, packages and MPI, and after a failure why a program cannot start.
// Returns the notices that record.warnings does not hold yet. A second call adds nothing.
std::vector<Notice> inspect(const Config& config, Record& record);

} // namespace swhy::runtime
