// What execve would make of a command, found without running it: through PATH, env and #! lines.
#pragma once

#include "record/runtime.h"

namespace swhy::runtime {

struct Start {
    Strings files;           // Each file on the way, as found: scripts first, and the binary last.
    bool binary = false;     // The last of them is an ELF file.
    bool names_mpi = false;  // Its first pages name an MPI library.
    Environment environment; // PATH and the loader's variables, after what `env` did to them.
    std::optional<Obstacle> obstacle;
};

// Relative paths are taken from `work_dir`.
Start trace_start(const Strings& command, const Environment& environment, const std::string& work_dir);

// Of a task's environment. Slurm's --container, pyxis and Shifter change the root folder around task_init.
bool starts_in_container(const Environment& environment);
// The --mpi type that Slurm has prepared a task for; empty outside a step.
std::string launch_type(const Environment& environment);

std::string absolute(std::string_view path, std::string_view folder);
// What ELF files for one kind of machine have in common: class, byte order and machine. 0 for other files.
std::uint32_t architecture(std::string_view head);

} // namespace swhy::runtime
