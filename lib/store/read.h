// Reading records. Their owner can write anything into them, so nothing here trusts one.
#pragma once

#include "store/index.h"

#include <set>

namespace swhy::store {

// Between any two hosts' clocks. munge itself gives up at half of this.
inline constexpr UnixMillis largest_skew = 600'000;

struct Loaded {
    std::vector<Record> records;
    Strings damaged; // Which records could not be read and why, worded for `missing`.
};

// All of the owner's records for this raw job id, cluster and restart count, of the latest job with that
// id. Asks nothing of Slurm.
Loaded read_attempt(const Config& config, const RecordKey& like, std::string_view only_step = "");

// The raw ids of the other parts of this heterogeneous job that have records.
std::set<std::uint32_t> other_parts(const Config& config, const RecordKey& like);

Result<Record> read_item(const StoredJob& job, const Item& item);

// A diagnosis of thousands of records needs the submit host's runtimes only once, and they are a fifth of
// each record.
enum class Detail { whole, for_diagnosis };

// `items` are of one raw id. Gives all attempts of the latest job that had it, and of each record only its
// last version.
Loaded read_latest(const StoredJob& job, const std::vector<const Item*>& items,
                   Detail detail = Detail::whole);

// Submission.at of the job that these records belong to, or 0.
UnixMillis submitted_at(const std::vector<Record>& records);
// When the step ended or was last seen, by its node's clock.
UnixMillis ended_at(const Record& record);

} // namespace swhy::store
