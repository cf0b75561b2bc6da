// The rules, but for those of network.h and runtime.h. diagnose.cpp has their order.
#pragma once

#include "diagnose/story.h"

namespace swhy::rules {

// launch.cpp: the step never got going, or slurmstepd went away.
std::optional<Finding> refused(const Story& story);
std::optional<Finding> output_not_made(const Story& story);
std::optional<Finding> prolog_failed(const Story& story);
std::optional<Finding> lost_step(const Story& story);

// memory.cpp
std::optional<Finding> out_of_memory(const Story& story);
Finding describe_polled_kill(const Story& story, const Stop& stop);

// resources.cpp
std::optional<Finding> disk_full(const Story& story);
std::optional<Finding> gpu_out_of_memory(const Story& story);
std::optional<Finding> resource_limit(const Story& story);

// task.cpp: a failure with no deeper cause, or no failure at all.
std::optional<Finding> task_failure(const Story& story);
Finding describe_failure(const Story& story, const Failure& failure);
Kind kind_of_ending(const Ending& end);
Finding nothing_found(const Story& story);

// hearsay.cpp: the same where no record shows the failure, from Slurm's word and the log.
Finding failure_by_hearsay(const Story& story);
std::optional<Finding> signal_by_convention(const Story& story, int code);
// For a question about one step that has no record; nothing if it ended well.
std::optional<Finding> step_by_accounting(const Story& story);
Finding no_failure_in_log(const Story& story);
// With a log alone, nothing tells a footer from a job that got over its error.
void admit_later_output(const Story& story, Finding& cause);

// stopped.cpp
std::optional<Finding> stopped(const Story& story);
Finding describe_stop(const Story& story, const Stop& stop);

// mpi_abort.cpp
std::optional<Finding> aborted_by_mpi(const Story& story, const Stop& stop);
std::optional<Finding> aborted_in_silence(const Story& story, const Stop& stop);

// time_limit.cpp
Finding describe_time_limit(const Story& story, const Stop& stop);
Finding describe_stall(const Story& story);

// waiting.cpp
Finding describe_wait(const Story& story, const SlurmJob& job);
// For a job that was cancelled before it started.
void add_unfinished_wait(const Story& story, Finding& cause);
std::optional<Finding> turned_away(const Story& story);

// script_end.cpp
std::optional<Finding> script_ended_early(const Story& story);

} // namespace swhy::rules
