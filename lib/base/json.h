#pragma once

#include "base/result.h"
#include "base/value.h"

namespace swhy {

inline constexpr std::size_t deepest_json = 32;

// Nesting past `deepest_json` is refused.
Result<Value> parse_json(std::string_view text);
// On one line, in ASCII alone. Bytes that are not UTF-8 become U+FFFD; fractions keep three digits.
std::string to_json(const Value& value);

} // namespace swhy
