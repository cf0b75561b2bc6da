// Steps that `srun --jobid` starts from outside their job. Their nodes are not told that the job is an
// array's task or a part, so their records are stored as a plain job's.
#pragma once

#include "store/index.h"

namespace swhy::store {

// Moves such records to the task or part that has their id, and drops a job that is left with nothing.
void adopt_guests(std::vector<StoredJob>& jobs);

} // namespace swhy::store
