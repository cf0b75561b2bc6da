#include "slurm/amounts.h"

#include "slurm/row.h"

namespace swhy::slurm {
namespace {

// "4" or "2K"
std::optional<std::uint64_t> count_in(std::string_view text)
{
    constexpr std::string_view units = "KMG";
    const std::size_t unit = text.empty() ? units.npos : units.find(text.back());
    const auto count = number(text.substr(0, text.size() - (unit == units.npos ? 0 : 1)));
    if (!count)
        return std::nullopt;
    return std::uint64_t{*count} << (unit == units.npos ? 0 : 10 * (unit + 1));
}

// A list of sockets has commas of its own.
std::string without_parentheses(std::string_view text)
{
    std::string kept;
    bool inside = false;
    for (const char letter : text) {
        if (letter == '(' || letter == ')')
            inside = letter == '(';
        else if (!inside)
            kept += letter == '=' ? ':' : letter;
    }
    return kept;
}

} // namespace

Amounts parse_tres(std::string_view text)
{
    Amounts amounts;
    for (const std::string_view entry : split(text, ',')) {
        const std::string_view name = entry.substr(0, entry.find('='));
        const std::string_view value = after(entry, "=");
        if (const auto count = name == "mem" ? memory_size(value) / mebibyte : count_in(value))
            amounts.emplace(name, *count);
    }
    return amounts;
}

Amounts parse_gres(std::string_view text)
{
    Amounts amounts;
    const std::string plain = without_parentheses(text);
    for (std::string_view entry : split(plain, ',')) {
        if (entry.starts_with("gres/") || entry.starts_with("gres:"))
            entry.remove_prefix(std::string_view("gres/").size());
        auto parts = split(entry, ':');
        std::erase(parts, "no_consume");
        if (parts.empty() || parts[0] == "cpu")
            continue;
        const auto count = parts.size() > 1 ? count_in(parts.back()) : std::nullopt;
        amounts[std::string(parts[0])] += count.value_or(1);
        if (parts.size() > (count ? 2 : 1))
            amounts[std::string(parts[0]).append(":").append(parts[1])] += count.value_or(1);
    }
    return amounts;
}

} // namespace swhy::slurm
