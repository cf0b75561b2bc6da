// In slurmstepd. These hooks observe and pass on; swhy-step does all that can block.
#pragma once

#include "plugin/spank.h"

namespace swhy::plugin::stepd {

// As root: pins the interface and starts the watcher.
void begin(const Spank& spank);
void task_forked(const Spank& spank);
// In each task, as the user, just before its exec. The only safe place to refuse a step.
void in_task(const Spank& spank);
void task_ended(const Spank& spank);
void finish(const Spank& spank);

} // namespace swhy::plugin::stepd
