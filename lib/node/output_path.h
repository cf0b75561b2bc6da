#pragma once

#include "record/record.h"

namespace swhy::node {

// The file that srun's --output or --error PATTERN means for one task; empty where it names no file.
std::string output_path(std::string_view pattern, const Record& record, std::uint32_t task);

} // namespace swhy::node
