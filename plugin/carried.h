// What srun, sbatch and salloc send to the nodes. Variables that start with SLURM_ survive --export=NONE.
// Each holds JSON in base64, so that no shell or container launcher mangles it, and so that releases
// which know different fields still understand each other.
#pragma once

#include "base/json.h"
#include "config/config.h"
#include "config/request.h"
#include "record/record.h"

namespace swhy::plugin {

inline constexpr std::string_view carried_prefix = "SLURM_SWHY_";
inline constexpr const char* submission_variable = "SLURM_SWHY_SUBMISSION";
inline constexpr const char* launch_variable = "SLURM_SWHY_LAUNCH";
inline constexpr const char* requests_variable = "SLURM_SWHY_RUNTIME";
// Set for every task, so that an srun knows which step it runs in.
inline constexpr const char* step_variable = "SLURM_SWHY_STEP";

// An array task's "JOB_INDEX", set by its batch step. Slurm's own variables for that are also inherited
// by the jobs that such a task submits.
inline constexpr const char* array_variable = "SLURM_SWHY_ARRAY";

// Fills in the key's array_job and array_task, for a step of an array task.
void inherit_array(const Environment& environment, RecordKey& key);

// Fills in the key's het_job and het_offset, for a part of a heterogeneous job.
void find_heterogeneous_job(const Environment& environment, RecordKey& key);

struct RuntimeRequests {
    Request check;
    Request require;

    // As Request's own, for both.
    void renew(const std::optional<std::string>& check_option,
               const std::optional<std::string>& require_option, const Environment& environment);
    bool receive(const Environment& environment);
};

void describe(Fields& field, RuntimeRequests& requests);

template <class T>
std::string pack(const T& value)
{
    return to_base64(encode_json(value));
}

// Nothing if it is absent, too long or damaged: the user can set it to anything.
template <class T>
std::optional<T> unpack(const Environment& environment, std::string_view name)
{
    constexpr std::size_t longest = 100 * kibibyte;
    const auto found = environment.find(name);
    if (found == environment.end() || found->second.size() > longest)
        return std::nullopt;
    auto value = decode<T>(parse_json(from_base64(found->second).value_or("")).value_or({}));
    return value ? std::optional(std::move(*value)) : std::nullopt;
}

} // namespace swhy::plugin
