#pragma once

#include "base/value.h"

namespace swhy::tool {

// "Job 4182 (allreduce)"
std::string job_title(const Value& answer);
// What became of a group of tasks or jobs, with their last message.
std::string outcome_of(const Value& group);
// The causes of earlier attempts, and what evidence is missing.
void print_footnotes(const Value& answer);

} // namespace swhy::tool
