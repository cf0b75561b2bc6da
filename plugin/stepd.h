// In slurmstepd, as root. These hooks observe and pass on; swhy-step does all that can block.
#pragma once

#include "plugin/spank.h"

namespace swhy::plugin::stepd {

// Chooses the interface, and begins the record.
void begin(const Spank& spank);
void task_forked(const Spank& spank);
void task_ended(const Spank& spank);
void finish(const Spank& spank);

} // namespace swhy::plugin::stepd
