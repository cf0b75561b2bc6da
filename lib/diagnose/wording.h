// Phrases that all rules share.
#pragma once

#include "diagnose/story.h"

namespace swhy {

// A finding with the step and node of `record` filled in.
Finding finding_on(const Record& record, Kind kind, Confidence confidence, std::string summary);
// A finding with the step, node, task and process of the story's first failure, if it has one.
Finding finding_for(const Story& story, Kind kind, Confidence confidence, std::string summary);

std::string step_name(const Record& record);             // "step 0", "the batch script"
std::string when(const Record& record, Seconds in_step); // "14 s into step 0"
std::string how_it_ended(const Ending& end);             // "exited with code 3", "died of SIGSEGV"
std::string on_node(const Story& story);                 // " on n2" for the first failure, or nothing
// "crash (task 2, pid 7311) died of SIGSEGV on n3, 1.0 s into step 0."
std::string failure_sentence(const Failure& failure);

} // namespace swhy
