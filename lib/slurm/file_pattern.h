// The patterns of --output and --error, such as slurm-%A_%a.out.
#pragma once

#include "record/record.h"

namespace swhy::slurm {

struct PatternValues {
    RecordKey key; // Its job, array, step and node.
    std::uint32_t node_index = 0;
    std::uint32_t task = 0;
    std::string user;
    std::string job_name;
};

std::string fill_in_pattern(std::string_view pattern, const PatternValues& values);

} // namespace swhy::slurm
