// Which of Slurm's --mpi types an MPI library can use.
#pragma once

#include "record/runtime.h"

namespace swhy::runtime {

bool is_mpi(const RuntimeVersion& runtime);
bool links_mpi(const Strings& needed);
// It starts the ranks itself, so Slurm's --mpi type is of no account.
bool is_mpi_launcher(std::string_view path);
// `mpi` is a library. The program and the type that it was launched with are left to the caller.
MpiFacts examine_mpi(const RuntimeVersion& mpi, const Environment& environment);

} // namespace swhy::runtime
