// fmt, compiled once and linked statically, so that the plugin loads no further library.
#pragma once

#include <fmt/core.h>

#include <string>

namespace swhy {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

// An object and not a function, so that argument lookup never finds std::format beside it.
inline constexpr struct {
    template <class... Arguments>
    std::string operator()(fmt::format_string<const Arguments&...> pattern,
                           const Arguments&... arguments) const
    {
        return format_arguments(pattern, fmt::make_format_args(arguments...));
    }
} format;

} // namespace swhy
