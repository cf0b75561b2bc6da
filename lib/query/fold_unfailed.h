// What to say of many jobs when none has failed: they wait, run, or ended well.
#pragma once

#include "query/fold.h"

namespace swhy::query {

// `folded` must have its groups and warnings.
Finding no_failure(const Tally& tally, const Folded& folded);

} // namespace swhy::query
