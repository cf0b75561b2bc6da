// What a record says of the programs that ran.
#pragma once

#include "base/fields.h"

namespace swhy {

struct RuntimeVersion {
    std::string name; // Of its row in the table of runtimes.
    std::string version;
    std::string path; // As it was found, before links were resolved.
    std::string real_path;
};

// A file that a process of the step executed, from the tracer or the sampler.
struct Program {
    std::string path;    // The ELF file, resolved: for a script, its interpreter.
    std::string invoked; // What was given to execve, where that is known and differs.
    std::uint64_t inode = 0;
    Seconds at = 0;
    bool in_container = false; // It saw another root folder than the node's.
};

struct RuntimeFacts {
    std::vector<Program> programs;
    Strings libraries;                    // Mapped files that runtime::is_telling_library() chose.
    std::vector<RuntimeVersion> runtimes; // Those that the step really used on this node.
};

void describe(Fields& field, RuntimeVersion& runtime);
void describe(Fields& field, Program& program);
void describe(Fields& field, RuntimeFacts& runtime);

} // namespace swhy
