#include "base/text.h"

#include "base/format.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

namespace swhy {
namespace {

constexpr std::string_view white_space = " \t\r\n\v\f";
constexpr std::string_view base64_alphabet =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

constexpr auto base64_digits = [] {
    std::array<std::int8_t, 256> digits{};
    digits.fill(-1);
    for (std::int8_t digit = 0; const char letter : base64_alphabet)
        digits[static_cast<unsigned char>(letter)] = digit++;
    return digits;
}();

bool is_continuation(char byte)
{
    return (static_cast<unsigned char>(byte) & 0xc0) == 0x80;
}

struct Character {
    std::uint32_t code = 0;
    std::size_t length = 0; // 0 where the bytes are not UTF-8.
};

Character first_character(std::string_view text)
{
    const auto lead = static_cast<unsigned char>(text.front());
    if (lead < 0x80)
        return {lead, 1};
    const std::size_t length = lead >= 0xf8 ? 0 : lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 0;
    if (length == 0 || length > text.size())
        return {};
    std::uint32_t code = lead & (0x7fU >> length);
    for (const char byte : text.substr(1, length - 1)) {
        if (!is_continuation(byte))
            return {};
        code = code << 6 | (static_cast<unsigned char>(byte) & 0x3fU);
    }
    constexpr std::uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return {};
    return {code, length};
}

std::size_t edit_distance(std::string_view from, std::string_view to)
{
    std::vector<std::size_t> row(to.size() + 1);
    for (std::size_t column = 0; column < row.size(); ++column)
        row[column] = column;
    for (const char letter : from) {
        std::size_t diagonal = row[0]++;
        for (std::size_t column = 1; column < row.size(); ++column) {
            const std::size_t replaced = diagonal + (letter == to[column - 1] ? 0 : 1);
            diagonal = row[column];
            row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
        }
    }
    return row.back();
}

} // namespace

std::string_view trim(std::string_view text)
{
    const std::size_t first = text.find_first_not_of(white_space);
    if (first == std::string_view::npos)
        return {};
    return text.substr(first, text.find_last_not_of(white_space) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator)
{
    std::vector<std::string_view> parts;
    if (text.empty())
        return parts;
    for (std::size_t end; (end = text.find(separator)) != std::string_view::npos; text.remove_prefix(end + 1))
        parts.push_back(text.substr(0, end));
    parts.push_back(text);
    return parts;
}

std::vector<std::string_view> words(std::string_view text)
{
    std::vector<std::string_view> parts;
    for (std::size_t start; (start = text.find_first_not_of(white_space)) != std::string_view::npos;) {
        text.remove_prefix(start);
        parts.push_back(text.substr(0, text.find_first_of(white_space)));
        text.remove_prefix(parts.back().size());
    }
    return parts;
}

std::string join(const Strings& parts, std::string_view separator)
{
    std::string joined;
    for (const std::string& part : parts) {
        if (&part != &parts.front())
            joined += separator;
        joined += part;
    }
    return joined;
}

std::string join_and(const Strings& parts)
{
    if (parts.size() < 2)
        return join(parts, "");
    return join({parts.begin(), parts.end() - 1}, ", ") + " and " + parts.back();
}

bool contains(std::string_view text, std::string_view part)
{
    return part.empty() ||
           (!text.empty() && memmem(text.data(), text.size(), part.data(), part.size()) != nullptr);
}

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts)
{
    return std::any_of(parts.begin(), parts.end(),
                       [&](std::string_view part) { return contains(text, part); });
}

bool contains(const Strings& list, std::string_view item)
{
    return std::find(list.begin(), list.end(), item) != list.end();
}

static char lower_letter(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

std::string lower(std::string_view text)
{
    std::string lowered(text);
    for (char& letter : lowered)
        letter = lower_letter(letter);
    return lowered;
}

bool ends_with_any_case(std::string_view text, std::string_view lower_end)
{
    const auto same = [](char wanted, char letter) { return wanted == lower_letter(letter); };
    return text.size() >= lower_end.size() &&
           std::equal(lower_end.rbegin(), lower_end.rend(), text.rbegin(), same);
}

std::string_view after(std::string_view text, std::string_view marker, std::string_view stops)
{
    const std::size_t start = text.find(marker);
    if (start == std::string_view::npos)
        return {};
    text.remove_prefix(start + marker.size());
    return text.substr(0, text.find_first_of(stops));
}

std::string_view base_name(std::string_view path)
{
    return path.substr(path.rfind('/') + 1);
}

std::string_view dir_name(std::string_view path)
{
    const std::size_t slash = path.rfind('/');
    if (slash == std::string_view::npos)
        return ".";
    return path.substr(0, slash == 0 ? 1 : slash);
}

std::string printable(std::string_view text)
{
    std::string shown;
    while (!text.empty()) {
        const auto [code, length] = first_character(text);
        const bool steers_text = (code >= 0x80 && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
                                 (code >= 0x2066 && code <= 0x2069);
        if (length == 0 || code < 0x20 || code == 0x7f)
            shown += format("\\x{:02x}", unsigned{static_cast<unsigned char>(text.front())});
        else if (steers_text)
            shown += format("\\u{:04x}", code);
        else
            shown += text.substr(0, length);
        text.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return shown;
}

std::string clip(std::string_view text, std::size_t limit)
{
    if (text.size() <= limit)
        return std::string(text);
    std::size_t end = limit > 3 ? limit - 3 : 0;
    while (end > 0 && is_continuation(text[end]))
        --end;
    return std::string(text.substr(0, end)) + "...";
}

std::optional<std::string> closest(std::string_view typed, const Strings& candidates)
{
    std::optional<std::string> best;
    std::size_t best_distance = std::max<std::size_t>(2, typed.size() / 3) + 1;
    const std::string wanted = lower(typed.substr(0, 100));
    for (const std::string& candidate : candidates) {
        const std::size_t distance = edit_distance(wanted, lower(candidate));
        if (distance < best_distance) {
            best = candidate;
            best_distance = distance;
        }
    }
    return best;
}

std::string format_size(Bytes size)
{
    const bool large = size >= gibibyte;
    const double amount = static_cast<double>(size) / static_cast<double>(large ? gibibyte : mebibyte);
    std::string number = amount >= (large ? 100 : 10) ? format("{:.0f}", amount) : format("{:.1f}", amount);
    if (number.ends_with(".0"))
        number.resize(number.size() - 2);
    return number + (large ? " GiB" : " MiB");
}

std::string format_duration(Seconds duration)
{
    if (!(duration >= 1.95))
        return format("{:.1f} s", duration > 0 ? duration : 0.0);
    const long long whole = std::llround(std::min(duration, 1e12));
    const auto two_units = [](long long large, const char* unit, long long small, const char* subunit) {
        return small == 0 ? format("{} {}", large, unit) : format("{} {} {} {}", large, unit, small, subunit);
    };
    if (whole < 120)
        return format("{} s", whole);
    if (whole < 3600)
        return two_units(whole / 60, "min", whole % 60, "s");
    if (whole < 2 * 86400)
        return two_units(whole / 3600, "h", whole % 3600 / 60, "min");
    return two_units(whole / 86400, "d", whole % 86400 / 3600, "h");
}

std::string format_moment(UnixMillis at)
{
    const std::time_t seconds = at / 1000;
    std::tm local{};
    char text[32] = "";
    if (localtime_r(&seconds, &local))
        std::strftime(text, sizeof text, "%H:%M:%S on %Y-%m-%d", &local);
    return text;
}

std::string format_count(std::size_t count, std::string_view noun)
{
    const bool hisses = noun.ends_with('s') || noun.ends_with('x');
    return format("{} {}{}", count, noun, count == 1 ? "" : hisses ? "es" : "s");
}

std::string signal_name(int number)
{
    const char* name = number > 0 && number < 32 ? sigabbrev_np(number) : nullptr;
    return name ? format("SIG{}", name) : format("signal {}", number);
}

std::string to_base64(std::string_view bytes)
{
    std::string text;
    std::uint32_t pending = 0;
    int bits = 0;
    for (const char byte : bytes) {
        pending = pending << 8 | static_cast<unsigned char>(byte);
        for (bits += 8; bits >= 6; bits -= 6)
            text += base64_alphabet[pending >> (bits - 6) & 63];
    }
    if (bits > 0)
        text += base64_alphabet[pending << (6 - bits) & 63];
    return text;
}

std::optional<std::string> from_base64(std::string_view text)
{
    std::string bytes;
    std::uint32_t pending = 0;
    int bits = 0;
    for (const char letter : text) {
        const std::int8_t digit = base64_digits[static_cast<unsigned char>(letter)];
        if (digit < 0)
            return std::nullopt;
        pending = pending << 6 | static_cast<std::uint32_t>(digit);
        if ((bits += 6) >= 8)
            bytes += static_cast<char>(pending >> (bits -= 8) & 0xff);
    }
    return bytes;
}

} // namespace swhy
