// What the dynamic loader would do with a program, found with libelf and without running it.
#pragma once

#include "record/runtime.h"

namespace swhy::runtime {

struct Linkage {
    Strings needed;    // The names that the file itself asks for.
    Strings libraries; // The paths of all that would be loaded, in the loader's order.
    std::optional<Obstacle> obstacle;
};

// Of the environment, LD_LIBRARY_PATH and LD_PRELOAD count. A file that is not dynamic links nothing.
Linkage trace_linkage(const std::string& path, const Environment& environment, const std::string& work_dir);
// Linkage::needed alone, which is cheap.
Strings needed_libraries(const std::string& path);

} // namespace swhy::runtime
