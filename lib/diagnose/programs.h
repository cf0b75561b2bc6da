// The kinds of program whose ending means something other than it seems to.
#pragma once

#include "record/record.h"

namespace swhy {

// Of Slurm's copy of a batch script. Its shell runs, and signs complaints, under that name.
inline constexpr const char* script_name = "slurm_script";

bool is_shell(std::string_view program);
// A shell that reads what is typed, as with `srun --pty bash`.
bool is_shell_session(const Record& record);
// Such as grep or diff, whose exit code is an answer. srun's is that of its tasks.
bool is_system_tool(const Record& record, const Death& death);
// What mpirun starts through srun, to start the ranks.
bool is_mpi_daemon(std::string_view program);
// What a script's trap runs, to save its results or clear up.
bool is_cleanup_tool(std::string_view program);
// It complains mostly where things already are as wanted, or when it is only asked whether they are.
bool fails_harmlessly(std::string_view program);
// What the code means, if it is a tool's answer: "nothing matches". Else empty.
std::string_view answer_of(std::string_view program, int code);

} // namespace swhy
