// Which process failed first, and how its failure travelled up to the job.
#pragma once

#include "diagnose/story.h"

namespace swhy {

// How soon each reacts to the failure of what it runs.
inline constexpr Seconds script_reaction = 0.8;
inline constexpr Seconds launcher_reaction = 5;

bool is_fault_signal(int signal);
// Shells report a signal as 128 + N, and Python as -N.
bool passes_on(const Ending& child, const Ending& parent);
// When a rank crashes, its peers abort or exit in the same moment; never the other way round.
int severity(const Failure& failure);
void sort_by_time(std::vector<Failure>& failures);

// Every task that ended badly of its own accord, earliest first, each traced down to the child that caused
// it.
std::vector<Failure> find_failures(const Story& story);

// The failure to explain among those of one step, if it has any.
std::optional<Failure> first_in_step(const Story& story, std::string_view step);

// The task of a shared step that failed in another part, just before this part's tasks were stopped.
std::optional<Failure> failure_elsewhere_behind(const Story& story, const Stop& stop);

// The script passed on the failure of an srun's tasks, and no record of that step is at hand.
bool lacks_failed_step(const Story& story);

// The step whose failure the batch script passed on as its own; empty if there is none.
std::string step_behind(const Story& story, const Failure& script);

// The step that failed just before a trap's `srun rm` did.
std::optional<Failure> step_before_cleanup(const Story& story, const Failure& cleanup);

// The tracer's view of the end of the srun that ran this record's step, or null.
const Death* launcher_death(const Story& story, const Record& record);

} // namespace swhy
