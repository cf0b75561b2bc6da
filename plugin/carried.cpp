#include "plugin/carried.h"

#include "base/format.h"

#include <algorithm>

namespace swhy::plugin {
namespace {

constexpr const char* check_variable = "SWHY_RUNTIME_CHECK";
constexpr const char* require_variable = "SWHY_REQUIRE_RUNTIME";

std::optional<std::uint32_t> number_in(const Environment& environment, std::string_view name)
{
    return parse_integer<std::uint32_t>(lookup(environment, name));
}

} // namespace

void inherit_array(const Environment& environment, RecordKey& key)
{
    // In mode "record" the batch step sets nothing, and no variable of swhy's reaches its steps.
    std::string array = lookup(environment, array_variable);
    if (!environment.contains(submission_variable))
        array = lookup(environment, "SLURM_ARRAY_JOB_ID") + "_" + lookup(environment, "SLURM_ARRAY_TASK_ID");
    const auto job = parse_integer<std::uint32_t>(array.substr(0, array.find('_')));
    const auto task = parse_integer<std::uint32_t>(after(array, "_"));
    if (job && task) {
        key.array_job = job;
        key.array_task = task;
    }
}

void find_heterogeneous_job(const Environment& environment, RecordKey& key)
{
    constexpr std::uint32_t most_parts = 128;
    const std::uint32_t parts = std::min(number_in(environment, "SLURM_HET_SIZE").value_or(0), most_parts);
    // An srun that makes its own allocation sets only the older name.
    for (const char* prefix : {"SLURM_JOB_ID_HET_GROUP", "SLURM_JOB_ID_PACK_GROUP"})
        for (std::uint32_t offset = 0; offset < parts; ++offset)
            if (number_in(environment, format("{}_{}", prefix, offset)) == key.job) {
                key.het_job = number_in(environment, format("{}_0", prefix));
                key.het_offset = offset;
                return;
            }
}

void RuntimeRequests::renew(const std::optional<std::string>& check_option,
                            const std::optional<std::string>& require_option, const Environment& environment)
{
    check.renew(check_option, lookup(environment, check_variable));
    require.renew(require_option, lookup(environment, require_variable));
}

bool RuntimeRequests::receive(const Environment& environment)
{
    const bool check_overrules = check.receive(lookup(environment, check_variable));
    return require.receive(lookup(environment, require_variable)) || check_overrules;
}

void describe(Fields& field, RuntimeRequests& requests)
{
    field("check", requests.check)("require", requests.require);
}

} // namespace swhy::plugin
