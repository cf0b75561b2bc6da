#include "config/request.h"

namespace swhy {

void Request::renew(const std::optional<std::string>& option, const std::string& variable_now)
{
    if (option || (!variable_now.empty() && variable_now != variable)) {
        value = option.value_or(variable_now);
        source = option ? Source::option : Source::variable;
    }
    else if (source == Source::option)
        source = Source::outer_option;
    variable = variable_now;
}

bool Request::receive(const std::string& variable_now)
{
    if (variable_now.empty() || variable_now == variable)
        return false;
    variable = variable_now;
    if (source == Source::option)
        return true;
    value = variable_now;
    source = Source::variable;
    return false;
}

EnumNames enum_names(Request::Source)
{
    static constexpr std::string_view names[] = {"variable", "option", "outer-option"};
    return names;
}

void describe(Fields& field, Request& request)
{
    field("value", request.value)("source", request.source)("variable", request.variable);
}

} // namespace swhy
