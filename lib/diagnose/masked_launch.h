// What srun or timeout kept from running to its end, in a script that went on.
#pragma once

#include "diagnose/masked.h"

namespace swhy {

bool is_failed_srun(const Death& death);
// One that failed though no step did, in a script that exited with 0.
std::optional<Failure> stepless_srun(const Story& story);
// Only if the log bears it out.
std::optional<MaskedFailure> unstarted_step(const Story& story);

// The script must have exited with 0.
std::optional<MaskedFailure> expired_timeout(const Story& story);
// The casualties but for those of the above, and for a timeout that only repeats its command's signal.
std::vector<Failure> casualties_to_tell(const Story& story);

} // namespace swhy
