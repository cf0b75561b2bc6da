// What to ask for after a job has run out of memory.
#pragma once

#include "diagnose/story.h"

namespace swhy::rules {

// `record` is the one whose variables tell how the job asked; `limit` is what it reached on that node.
Strings advice_for_job(const Story& story, const Record& record, Bytes limit);
// Where srun had asked for less than the job has.
std::string advice_for_step(const Story& story, const Record& record);
// Where Slurm ended a job whose use it polls, so that some of the need is known.
Strings advice_for_peak(const Story& story, const Record& record);

} // namespace swhy::rules
