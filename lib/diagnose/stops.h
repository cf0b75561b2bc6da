// Whether Slurm ended the job or a step, and why.
#pragma once

#include "diagnose/story.h"

namespace swhy {

// When Slurm first signalled this record's tasks, in its step's own time.
std::optional<Seconds> stopped_at(const Record& record);

// Why the job was being ended, if this record's node asked slurmctld.
std::optional<Kind> reason_seen_by(const Record& record);

std::optional<Stop> find_job_stop(const Story& story);
// Needs story.failures.
std::vector<Stop> find_step_stops(const Story& story);
// Of a step in a job that went on. Scripts and people cancel steps on purpose, but an allocation's last step
// may have gone with its terminal.
bool is_worth_telling(const Story& story, const Stop& stop);

// The last line of the logs that has `part`, apart from swhy's own.
std::optional<LogMatch> find_line(const Story& story, std::string_view part);

// It never ran, since a job that it depends on did not end as it had to.
bool lost_its_dependency(const Story& story);
// It never ran, since it could no longer have ended before its --deadline.
bool missed_its_deadline(const Story& story);

// The job's own, from Slurm or from the look that a node took.
std::optional<Seconds> job_time_limit(const Story& story);
// What was left of that limit at this moment of the timeline, if so little that --signal may have warned of
// it.
std::optional<Seconds> time_nearly_up(const Story& story, Seconds at);

} // namespace swhy
