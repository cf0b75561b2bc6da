// A shim (pyenv, juliaup, a wrapper script) must be run to be known.
#pragma once

#include "runtime/table.h"

namespace swhy::runtime {

// The version that it prints, or nothing. The answer is kept, for this user and host, until the shim or
// what it goes by changes. A process with root in any of its ids never runs one.
std::string ask_shim(const Runtime& row, const std::string& path, const Environment& environment,
                     Seconds patience);

} // namespace swhy::runtime
