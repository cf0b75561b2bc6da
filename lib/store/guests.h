// Steps that `srun --jobid` starts from outside their job. Their nodes are not told that the job was
// requeued, or is an array's task or a part, so their records are stored as those of a plain job's first
// attempt.
#pragma once

#include "store/index.h"

namespace swhy::store {

// Gives them to their tasks and parts among `jobs`, which were found under `id`. Of an array, only the tasks
// with these sorted `indexes` are looked at, or all if there are none; but a large number is spared the
// search.
void adopt_guests(const std::vector<Area>& areas, std::uint32_t id, const std::vector<std::uint32_t>& indexes,
                  std::vector<StoredJob>& jobs);
// Gives each the attempt in which it started.
void date_guests(const std::vector<Record*>& by_start);

} // namespace swhy::store
