#define FMT_HEADER_ONLY
// Keeps std::locale, which nothing here asks for, out of the plugin.
#define FMT_STATIC_THOUSANDS_SEPARATOR ','
#include "base/format.h"

#include <fmt/format.h>

namespace swhy {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments)
{
    return fmt::vformat(pattern, arguments);
}

} // namespace swhy
