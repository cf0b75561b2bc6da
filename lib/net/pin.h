// --netif, from the submit host to the tasks' variables. docs/networking.md is the reference.
#pragma once

#include "config/config.h"
#include "net/variables.h"
#include "record/record.h"

#include <functional>

namespace swhy::net {

// The error's message says what is wrong with it, and follows "--netif=SPEC: ".
Status check_spec(std::string_view spec, const Config& config);

using ListInterfaces = std::function<std::vector<Interface>()>;

// The SLURM_SWHY_* variables to set in srun, sbatch or salloc; an empty value means unset it.
// `new_job` is false for an srun inside an allocation. `here` is asked only to resolve `auto`.
StringMap prepare_submission(const std::optional<std::string>& option, const Environment& environment,
                             const Config& config, const ListInterfaces& here, bool new_job,
                             const std::string& root = "");

struct PinRequest {
    const Config& config;
    const Environment& environment;
    // With its key, partition, node_index, job_nodes, step_nodes, command, submission and network.interfaces.
    const Record& record;
    std::string root; // As for rank_interfaces().
};

struct PinResult : EnvironmentChange {
    std::optional<Pinning> pinning;
    std::vector<Notice> warnings;
    std::optional<Notice> refusal;

    // For yield_to_user(), which has nothing to do while this is empty.
    std::vector<Variable> contested;
    std::string other_networks;
};

// Once for each step and node, as root: it opens nothing that a user chose.
PinResult pin(const PinRequest& request);

// In a task, as the user. Open MPI rejects an include beside an exclude, and
// the user's files or script may hold one. Returns changes to apply after `pinned`, and warnings, the same
// for every task.
PinResult yield_to_user(const PinResult& pinned, const Environment& environment, const Strings& command);
// The same, or nothing if that would have to look at a filesystem that the task could start without.
std::optional<PinResult> yield_without_waiting(const PinResult& pinned, const Environment& environment,
                                               const Strings& command);

// Every variable that names an interface or an address, for the record's allow-list.
Strings variable_names(const Config& config);

} // namespace swhy::net
