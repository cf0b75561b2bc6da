#include "config/request.h"

namespace swhy {

void Request::renew(const std::optional<std::string>& option, const std::string& variable_now)
{
    if (option || (!variable_now.empty() && variable_now != variable)) {
        value = option.value_or(variable_now);
        from_option = option.has_value();
    }
    variable = variable_now;
}

bool Request::receive(const std::string& variable_now)
{
    if (variable_now.empty() || variable_now == variable)
        return false;
    variable = variable_now;
    if (!from_option)
        value = variable_now;
    return from_option;
}

void describe(Fields& field, Request& request)
{
    field("value", request.value)("from_option", request.from_option)("variable", request.variable);
}

} // namespace swhy
