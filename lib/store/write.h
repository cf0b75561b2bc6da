// Publishing. For a single-threaded process that has fully become the record's owner.
#pragma once

#include "config/config.h"
#include "record/record.h"

namespace swhy::store {

// Replaces an earlier version with the same key. A configured store that is absent is an error, and is
// never made: its filesystem may only be away.
Status write(const Config& config, const RecordKey& key, std::string_view serialized, bool healthy);

// How many records other nodes have published for this step.
std::size_t count_step_records(const Config& config, const RecordKey& key);

} // namespace swhy::store
