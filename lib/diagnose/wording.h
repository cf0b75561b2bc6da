// Phrases that all rules share.
#pragma once

#include "diagnose/story.h"

namespace swhy {

// A finding with the step and node of `record` filled in.
Finding finding_on(const Record& record, Kind kind, Confidence confidence, std::string summary);
Finding finding_of(const Failure& failure, Kind kind, Confidence confidence, std::string summary);
Finding finding_of(const Story& story, const Stop& stop, Kind kind, std::string summary);
// A finding with the step, node, task and process of the story's first failure, if it has one.
Finding finding_for(const Story& story, Kind kind, Confidence confidence, std::string summary);

// For a signal that Slurm sent at this moment of the timeline.
void note_time_nearly_up(const Story& story, Seconds at, Finding& finding);
std::string dependency_advice(const SlurmJob& job);
std::string step_name(const Record& record);             // "step 0", "the batch script"
std::string name_of_stopped(const Stop& stop);           // "step 0", "the job"
std::string when(const Record& record, Seconds in_step); // "14 s into step 0"
std::string how_it_ended(const Ending& end);             // "exited with code 3", "died of SIGSEGV"
std::string on_node(const Story& story);                 // " on n2" for the first failure, or nothing
// "crash (task 2, pid 7311) died of SIGSEGV on n3, 1.0 s into step 0."
std::string failure_sentence(const Failure& failure);
// "crash (task 2, pid 7311)"
std::string process_label(const Record& record, const std::string& program, std::optional<std::uint32_t> task,
                          std::int32_t pid);
// "tasks 0 and 2 (n[1,3])"
std::string task_list(const std::vector<std::uint32_t>& tasks, const Strings& nodes);
// "kill (pid 90, root), from outside the job"
std::string sender_of(const Signal& signal);
// Since when, and on what.
std::string stall_sentence(const Story& story, const Stall& stall);
// "waiting for a file lock (/data/lock)"; the stall must have a process.
std::string waiting_for(const Stall& stall);

} // namespace swhy
