#pragma once

#include "base/result.h"
#include "base/value.h"

namespace swhy {

// The error's message is "LINE: what is wrong". Every value knows its line.
Result<Value> parse_toml(std::string_view text);

} // namespace swhy
