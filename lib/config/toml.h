#pragma once

#include "base/fields.h"

namespace swhy {

// Every value knows its line.
std::variant<Value, Problem> parse_toml(std::string_view text);

} // namespace swhy
