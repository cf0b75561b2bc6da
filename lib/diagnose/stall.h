// Was the job working when it was last seen?
#pragma once

#include "diagnose/story.h"

namespace swhy {

std::optional<Stall> find_stall(const Story& story);

} // namespace swhy
