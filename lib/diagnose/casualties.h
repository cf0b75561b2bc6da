// Deaths that no task passed on as its own, and the failures that they led to.
#pragma once

#include "diagnose/story.h"

namespace swhy {

// The outermost of the shells that passed this death on at once, as make's own shell does; or itself.
const Death& last_to_pass_on(const Record& record, const Death& death);

// The log has Open MPI's report of a rank whose peer went away.
bool rank_lost_a_peer(const Story& story);

// Processes below the tasks that crashed or were killed, other than by their own parent, earliest first.
std::vector<Failure> find_casualties(const Story& story);

// A death that came before a plain exit, and likely led to it.
std::optional<Failure> casualty_behind(const Story& story, const Failure& failure);

} // namespace swhy
