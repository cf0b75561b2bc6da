#include "config/toml.h"

#include "base/text.h"

// Its own assertions would abort slurmstepd on some malformed files, which it otherwise reports.
#define TOML_ASSERT(condition) static_cast<void>(0)
#undef NDEBUG
#define TOML_EXCEPTIONS 0
#define TOML_ENABLE_FORMATTERS 0
// Keeps string streams and std::locale out of the plugin.
#define TOML_FLOAT_CHARCONV 1
#if __has_include(<toml++/toml.hpp>)
#include <toml++/toml.hpp>
#else
#include <toml++/toml.h>
#endif

namespace swhy {
namespace {

Value convert(const toml::node& node)
{
    Value value;
    if (const auto* table = node.as_table()) {
        value = Value::object();
        for (const auto& [key, member] : *table)
            value.add(std::string(key.str()), convert(member));
    }
    else if (const auto* array = node.as_array()) {
        value = Value::array();
        for (const toml::node& item : *array)
            value.push(convert(item));
    }
    else if (const auto* text = node.as_string())
        value = text->get();
    else if (const auto* flag = node.as_boolean())
        value = flag->get();
    else if (const auto* whole = node.as_integer())
        value = whole->get();
    else // No setting is a date, so one is reported like any other wrong number.
        value = node.value_or(0.0);
    value.line = static_cast<int>(node.source().begin.line);
    return value;
}

} // namespace

std::variant<Value, Problem> parse_toml(std::string_view text)
{
    const toml::parse_result parsed = toml::parse(text);
    if (parsed)
        return convert(parsed.table());
    const std::string_view reason = parsed.error().description();
    // That is what the parser calls the end of the line.
    const bool left_open = contains(reason, "string: unescaped control characters");
    return Problem{static_cast<int>(parsed.error().source().begin.line),
                   std::string(left_open ? "a quote is not closed, or holds a control character" : reason)};
}

} // namespace swhy
