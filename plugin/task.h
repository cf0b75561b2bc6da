// In each task, as the user, just before its exec: the only safe place to refuse a step.
#pragma once

#include "plugin/spank.h"

namespace swhy::plugin::task {

// Sets the variables. The first task on a node also checks runtimes and warns. Ends a task that is refused.
void prepare(const Spank& spank);

} // namespace swhy::plugin::task
