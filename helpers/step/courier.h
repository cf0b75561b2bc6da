// Publishes the records of brief, healthy steps, which had no watcher.
#pragma once

#include "node/handover.h"

namespace swhy::step {

// Publishes `first` at once. Unless the node has another courier, it stays while further steps follow
// closely, so that a run of them costs one process and a few forks.
void run_courier(node::Handover first);

} // namespace swhy::step
