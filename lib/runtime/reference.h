// Which runtime on another host the user meant to be the same as one that runs here.
#pragma once

#include "record/record.h"
#include "runtime/probe.h"
#include "runtime/start.h"

namespace swhy::runtime {

// The runtimes that a command comes to: its console script's package, and the first runtime on its way.
std::vector<RuntimeVersion> runtimes_of(const Start& start, Probe& probe);

enum class Seen {
    as_command, // It is the step's own command.
    by_path,    // The path that it was started by is known.
    as_file,    // Only the file that ran or was mapped is known.
};

// Nothing for one that the job chose on purpose, as by `module load`. Reads files, and runs nothing.
std::optional<Reference> find_reference(const RuntimeVersion& used, Seen seen, const Record& record,
                                        const Runtimes& runtimes, const Environment& environment);

} // namespace swhy::runtime
