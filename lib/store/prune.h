// Expiry.
#pragma once

#include "store/index.h"

namespace swhy::store {

struct Pruned {
    std::size_t jobs = 0;
    std::size_t files = 0;
    Bytes size = 0;
    Strings problems;
};

// Removes each job of which no file has changed since `before`; a job goes whole or not at all. Follows no
// link, and leaves alone what swhy did not write.
void prune(const Area& area, UnixMillis before, bool dry_run, Pruned& pruned);

} // namespace swhy::store
