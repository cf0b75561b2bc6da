// All of a verdict that is neither its cause nor a warning.
#pragma once

#include "diagnose/story.h"

namespace swhy {

// What followed from the cause, in order.
std::vector<Finding> consequences_of(const Story& story, const Finding& cause);
std::vector<StepOutcome> step_outcomes(const Story& story);
Strings missing_evidence(const Story& story, const Finding& cause);

} // namespace swhy
