#include "plugin/carried.h"

namespace swhy::plugin {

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

void Request::renew(const std::optional<std::string>& option, const std::string& variable_now)
{
    if (option)
        value = *option;
    else if (!variable_now.empty() && variable_now != variable)
        value = variable_now;
    variable = variable_now;
}

void RuntimeRequests::renew(const std::optional<std::string>& check_option,
                            const std::optional<std::string>& require_option, const Environment& environment)
{
    check.renew(check_option, lookup(environment, "SWHY_RUNTIME_CHECK"));
    require.renew(require_option, lookup(environment, "SWHY_REQUIRE_RUNTIME"));
}

void describe(Fields& field, Request& request)
{
    field("value", request.value)("variable", request.variable);
}

void describe(Fields& field, RuntimeRequests& requests)
{
    field("check", requests.check)("require", requests.require);
}

} // namespace swhy::plugin
