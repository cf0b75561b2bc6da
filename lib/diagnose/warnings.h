// What is worth telling of a job, but did not end it.
#pragma once

#include "diagnose/story.h"

namespace swhy {

// For a running job, a stall or a failing connect comes first.
std::vector<Finding> warnings_beside(const Story& story, const Finding& cause);

} // namespace swhy
