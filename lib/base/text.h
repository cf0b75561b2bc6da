// Splitting, parsing and wording.
#pragma once

#include "base/clock.h"

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace swhy {

using Strings = std::vector<std::string>;
using Bytes = std::uint64_t;

inline constexpr Bytes kibibyte = 1024;
inline constexpr Bytes mebibyte = 1024 * kibibyte;
inline constexpr Bytes gibibyte = 1024 * mebibyte;

std::string_view trim(std::string_view text);
// Keeps empty parts; empty text has no parts. The views point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);
// Splits at runs of white space.
std::vector<std::string_view> words(std::string_view text);
std::string join(const Strings& parts, std::string_view separator);
// "a", "a and b", "a, b and c".
std::string join_and(const Strings& parts);
bool contains(std::string_view text, std::string_view part);
bool contains(const Strings& list, std::string_view item);
bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts);
std::string lower(std::string_view text);
// The same as lower(text).ends_with(lower_end), without the copy.
bool ends_with_any_case(std::string_view text, std::string_view lower_end);
// What follows the first `marker`, up to any of `stops`; empty if there is no marker.
std::string_view after(std::string_view text, std::string_view marker, std::string_view stops = "\n");
std::string_view base_name(std::string_view path);
std::string_view dir_name(std::string_view path);

// The whole of `text` as an integer.
template <class Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10)
{
    Integer value{};
    const char* end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data(), end, value, base);
    return parsed.ec == std::errc{} && parsed.ptr == end ? std::optional(value) : std::nullopt;
}

// Escapes control characters, direction overrides and bytes that are not UTF-8, as \x1b or \u202e.
std::string printable(std::string_view text);
// At most `limit` bytes, cut between characters and ending in "..." where it was cut.
std::string clip(std::string_view text, std::size_t limit);
// The candidate that `typed` most likely means, if one is close.
std::optional<std::string> closest(std::string_view typed, const Strings& candidates);

std::string format_size(Bytes size);           // "200 MiB", "1.5 GiB"
std::string format_duration(Seconds duration); // "0.4 s", "14 s", "3 min 20 s", "2 h 5 min"
std::string format_moment(UnixMillis at);      // "08:00:00 on 2026-01-31", in local time
std::string format_count(std::size_t count, std::string_view noun); // "1 task", "3 tasks"
std::string signal_name(int number);                                // "SIGSEGV"

// With the URL alphabet and no padding, so that it passes through any shell or launcher.
std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

} // namespace swhy
