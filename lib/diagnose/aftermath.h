// All of a verdict that is not its cause.
#pragma once

#include "diagnose/story.h"

namespace swhy {

// What followed from the cause, in order.
std::vector<Finding> consequences_of(const Story& story, const Finding& cause);
// Oddities that are not the cause. For a running job, a stall or a failing connect comes first.
std::vector<Finding> warnings_beside(const Story& story, const Finding& cause);
std::vector<StepOutcome> step_outcomes(const Story& story);
Strings missing_evidence(const Story& story, const Finding& cause);

} // namespace swhy
