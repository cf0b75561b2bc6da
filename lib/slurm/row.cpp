#include "slurm/row.h"

#include <algorithm>

namespace swhy::slurm {

std::string_view get(const Row& row, std::string_view key)
{
    const auto found = row.find(key);
    const std::string_view value = found == row.end() ? "" : found->second;
    return value == "(null)" || value == "None" || value == "None assigned" || value == "N/A" ? "" : value;
}

std::optional<std::uint32_t> number(std::string_view text)
{
    return parse_integer<std::uint32_t>(text);
}

UnixMillis moment(std::string_view text)
{
    return UnixMillis{number(text).value_or(0)} * 1000;
}

Bytes memory_size(std::string_view text)
{
    constexpr std::string_view units = "MGT";
    const std::size_t unit = text.empty() ? units.npos : units.find(text.back());
    text.remove_suffix(unit == units.npos ? 0 : 1);
    double count = 0;
    const char* end = text.data() + text.size();
    constexpr double most_mebibytes = 1e9;
    if (std::from_chars(text.data(), end, count).ptr != end)
        return 0;
    count *= unit == units.npos ? 1 : 1U << (10 * unit);
    return count > 0 && count < most_mebibytes ? static_cast<Bytes>(count) * mebibyte : 0;
}

std::string_view* take_line(std::string_view line, Row& row)
{
    static constexpr std::string_view to_the_end[] = {"JobName",       "Command",   "WorkDir", "StdErr",
                                                      "StdIn",         "StdOut",    "Comment", "AdminComment",
                                                      "SystemComment", "SubmitLine"};
    for (line = trim(line); !line.empty(); line = trim(line)) {
        const std::size_t equals = line.find_first_of("= ");
        if (equals == std::string_view::npos)
            break;
        const std::string_view key = line.substr(0, equals);
        const bool has_value = line[equals] == '=';
        line.remove_prefix(equals + 1);
        if (!has_value)
            continue;
        const bool whole =
            std::find(std::begin(to_the_end), std::end(to_the_end), key) != std::end(to_the_end);
        const std::string_view value = whole ? line : line.substr(0, line.find(' '));
        if (const auto [entry, added] = row.emplace(key, value); whole && added)
            return &entry->second;
        line.remove_prefix(value.size());
    }
    return nullptr;
}

} // namespace swhy::slurm
