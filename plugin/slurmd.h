// In slurmd, once, as root, before it daemonizes.
#pragma once

#include "plugin/spank.h"

namespace swhy::plugin::slurmd {

// Reports a bad configuration, loads the tracer, and has waiting records published.
void start(const Spank& spank);

} // namespace swhy::plugin::slurmd
