// Causes in what a job ran. All but the warnings are asked only if story.failed.
#pragma once

#include "diagnose/story.h"

namespace swhy::rules {

std::optional<Finding> cannot_start(const Story& story);
// What surely kept a program from starting, whether or not the job ended of that.
std::optional<Finding> proven_obstacle(const Story& story, const Failure& failure);
std::optional<Finding> wrong_mpi(const Story& story);
std::optional<Finding> missing_cpu_features(const Story& story);
// Only with a sign that the difference did harm.
std::optional<Finding> version_mismatch(const Story& story);

// Differences and launches that are not the cause.
std::vector<Finding> runtime_warnings(const Story& story, const Finding& cause);

} // namespace swhy::rules
