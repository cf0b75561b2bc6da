// Was the job working when it was last seen?
#pragma once

#include "diagnose/story.h"

namespace swhy {

std::optional<Stall> find_stall(const Story& story);
// The death with which the story's stall began, and which the rest probably wait for.
std::optional<Failure> death_behind_stall(const Story& story);
// How long Slurm kept the job suspended after that moment of the timeline.
Seconds suspended_since(const Story& story, Seconds moment);
// For a step that Slurm stopped: what the job did before and after it says nothing of whether it had stalled.
Story story_of_step(const Story& story, const Stop& stop);

} // namespace swhy
