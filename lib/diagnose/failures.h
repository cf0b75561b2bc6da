// Which process failed first, and how its failure travelled up to the job.
#pragma once

#include "diagnose/story.h"

namespace swhy {

bool is_fault_signal(int signal);
// What mpirun starts through srun, to start the ranks.
bool is_mpi_daemon(std::string_view program);
// Such as grep or diff, whose exit code is an answer. srun's is that of its tasks.
bool is_system_tool(const Record& record, const Death& death);
// What a script's trap runs, to save its results or clear up.
bool is_cleanup_tool(std::string_view program);

// A shell that reads what is typed, as with `srun --pty bash`.
bool is_shell_session(const Record& record);
// The log has Open MPI's report of a rank whose peer went away.
bool rank_lost_a_peer(const Story& story);

// Every task that ended badly of its own accord, earliest first, each traced down to the child that caused
// it.
std::vector<Failure> find_failures(const Story& story);

// The failure to explain among those of one step, if it has any.
std::optional<Failure> first_in_step(const Story& story, std::string_view step);

// The script passed on the failure of an srun's tasks, and no record of that step is at hand.
bool lacks_failed_step(const Story& story);

// The step whose failure the batch script passed on as its own; empty if there is none.
std::string step_behind(const Story& story, const Failure& script);

// The step that failed just before a trap's `srun rm` did.
std::optional<Failure> step_before_cleanup(const Story& story, const Failure& cleanup);

// Processes below the tasks that crashed or were killed, other than by their own parent, earliest first.
std::vector<Failure> find_casualties(const Story& story);

// A death that came before a plain exit, and likely led to it.
std::optional<Failure> casualty_behind(const Story& story, const Failure& failure);

// A program that failed at the very end of a script that exited with 0, as in `python3 x.py; echo done`.
std::optional<Failure> ignored_failure(const Story& story);

// The tracer's view of the end of the srun that ran this record's step, or null.
const Death* launcher_death(const Story& story, const Record& record);

} // namespace swhy
