// A heterogeneous job's cause, from those of its parts.
#pragma once

#include "query/fold.h"

namespace swhy::query {

// Some part must have failed.
void explain_parts(const Tally& tally, Verdict& verdict);
// Slurm only passed on to this part the status of the one that holds the cause.
bool is_echo(const Tally& tally, const Finding& cause);

} // namespace swhy::query
