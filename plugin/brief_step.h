// A step that ends well within moments leaves nothing to watch, so the plugin completes its record itself.
#pragma once

#include "node/channel.h"
#include "node/handover.h"

namespace swhy::plugin {

// Once all tasks have ended. Moves the first task's message into `step`, and returns whether that completed
// its record. If not, there is something for a watcher to look into, and the tracer keeps its evidence.
bool conclude_brief_step(const Config& config, node::Channel& messages, node::Handover& step);

} // namespace swhy::plugin
