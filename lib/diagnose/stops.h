// Whether Slurm ended the job or a step, and why.
#pragma once

#include "diagnose/story.h"

namespace swhy {

// When Slurm first signalled this record's tasks, in its step's own time.
std::optional<Seconds> stopped_at(const Record& record);

std::optional<Stop> find_job_stop(const Story& story);
// Needs story.failures.
std::vector<Stop> find_step_stops(const Story& story);

// The last line of the logs that has `part`, apart from swhy's own.
std::optional<LogMatch> find_line(const Story& story, std::string_view part);

// It never ran, since a job that it depends on did not end as it had to.
bool lost_its_dependency(const Story& story);

} // namespace swhy
