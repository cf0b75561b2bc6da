// What a record says of the programs that ran.
#pragma once

#include "record/kind.h"

namespace swhy {

// How much of a version must be the same on two hosts.
enum class Agreement { exact, minor, major, any };

// What a runtime was on the host where the user meant the same one.
struct Reference {
    std::string host;
    std::string version;
    std::string path;
    std::string real_path;
    bool submit_host = true; // Else the node where srun ran.
};

struct RuntimeVersion {
    std::string name; // Of its row in the table of runtimes, or of a console script's package.
    std::string version;
    std::string path; // As it was found, before links were resolved.
    std::string real_path;
    std::string source; // The file that gave the version; empty where a shim was asked.
    Agreement agreement = Agreement::exact;
    std::string search;  // A fingerprint of PATH, where that is how it was found.
    bool driver = false; // It was running, and submitted the job.
    std::optional<Reference> reference;
    std::string unmet; // What it needs and the node lacks, as a sentence.
};

// A file that a process of the step executed, from the tracer or the sampler.
struct Program {
    std::string path;    // The ELF file, resolved: for a script, its interpreter.
    std::string invoked; // What was given to execve, where that is known and differs.
    std::uint64_t inode = 0;
    Seconds at = 0;
    bool in_container = false; // It saw another root folder than the node's.
};

struct Package {
    std::string language; // "R" or "python"
    std::string name;
    std::string version;
    std::string path;
};

// Why a program cannot start, as its files show.
struct Obstacle {
    Kind kind = Kind::runtime_exec; // Or runtime_library.
    std::string program;
    std::string subject; // The file, library or symbol version at fault.
    bool absent = false; // The subject is not there, so other nodes may have it.
    std::string headline;
    std::string detail; // Whole sentences, like the next.
    std::string advice;
    std::vector<int> codes; // What a process that meets it exits with.
    bool direct = false;    // It is the step's own command, so its environment is known.
};

struct MpiFacts {
    std::string library; // "Open MPI 5.0.11"
    std::string path;
    std::string program;
    std::string launched_with; // Slurm's --mpi type.
    Strings usable;            // The types that the library can use; empty where that is unknown.
};

struct RuntimeFacts {
    std::vector<Program> programs;
    Strings libraries;                    // Mapped files that runtime::is_telling_library() chose.
    std::vector<RuntimeVersion> runtimes; // Those that the step really used on this node.
    std::vector<Package> packages;
    std::vector<Obstacle> obstacles;
    std::optional<MpiFacts> mpi;
    std::string mpi_type; // What Slurm prepared the tasks for.
    std::string glibc;
    Strings lacking_cpu_features;  // The submit host has them.
    bool unchecked = false;        // --runtime-check=off
    bool container = false;        // Slurm or a plugin started the tasks in a container.
    bool wants_inspection = false; // The command may link MPI, and may end before a sample shows that.
};

EnumNames enum_names(Agreement);
void describe(Fields& field, Reference& reference);
void describe(Fields& field, RuntimeVersion& runtime);
void describe(Fields& field, Program& program);
void describe(Fields& field, Package& package);
void describe(Fields& field, Obstacle& obstacle);
void describe(Fields& field, MpiFacts& mpi);
void describe(Fields& field, RuntimeFacts& runtime);

} // namespace swhy
