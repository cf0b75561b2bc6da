#include "config/salvage.h"

#include "base/format.h"
#include "config/toml.h"

#include <algorithm>

namespace swhy {
namespace {

std::string_view key_of(std::string_view line)
{
    return trim(line.substr(0, line.find('=')));
}

bool is_header(std::string_view line)
{
    return trim(line).starts_with('[');
}

// Also as YAML or a shell would have it.
bool sets_mode(std::string_view line)
{
    const std::string_view start = trim(line);
    return lower(start.substr(0, start.find_first_of("=: \t"))) == "mode";
}

// Wherever in the line, since a slip may have glued it to anything.
bool may_turn_mode_down(std::string_view line)
{
    if (sets_mode(line))
        return trim(after(line, "=", "#")) != "\"on\"";
    const std::string lowered = trim(line).starts_with('#') ? "" : lower(line);
    const std::string_view rest = after(lowered, "mode");
    return contains(rest, "=") && (contains(rest, "off") || contains(rest, "record"));
}

// As in `partition.debug]`.
bool is_broken_header(std::string_view line)
{
    const std::string_view text = trim(line.substr(0, line.find('#')));
    const bool begins_with_word = !text.empty() && text[0] >= 'a' && text[0] <= 'z';
    return begins_with_word && !contains(text, "=") &&
           (text.ends_with(']') || text.starts_with("partition."));
}

bool parses(std::string_view toml)
{
    return std::holds_alternative<Value>(parse_toml(toml));
}

// TOML forbids `netif = "fabric"` beside [netif.aliases], yet both are natural to write.
std::string with_netif_as_table(Strings lines)
{
    for (auto line = lines.begin(); line != lines.end() && !is_header(*line); ++line)
        if (contains(*line, "=") && key_of(*line) == "netif")
            *line = "netif.default " + line->substr(line->find('='));
    return join(lines, "\n") + "\n";
}

std::size_t index_of(const Problem& slip)
{
    return static_cast<std::size_t>(std::max(slip.line, 1) - 1);
}

// The parser trips over a list that is not closed only at the next setting, or at the file's end. This is the
// line where that list began.
std::optional<std::size_t> find_open_list(const Strings& lines, std::size_t tripped)
{
    constexpr std::size_t longest_list = 100;
    if (tripped < lines.size() && !parses(trim(lines[tripped])))
        return std::nullopt;
    tripped = std::min(tripped, lines.size());
    for (std::size_t start = tripped; tripped - start < longest_list; --start)
        if (parses(with_netif_as_table({lines.begin(), lines.begin() + static_cast<std::ptrdiff_t>(start)})))
            return start < tripped ? std::optional(start) : std::nullopt;
    return std::nullopt;
}

// Blanks the line, or the last before it that holds anything. A table's keys go with its header, since they
// would otherwise pass for another table's. A mode that was being set is taken as the one that harms no job.
void drop_line(Strings& lines, std::size_t index, bool& lost_mode)
{
    while (index > 0 && (index >= lines.size() || trim(lines[index]).empty()))
        --index;
    const std::string harmless_mode = "mode = \"record\"";
    const std::string line = std::exchange(lines[index], "");
    if (line == harmless_mode)
        lost_mode = true;
    else if (sets_mode(line)) {
        for (std::size_t above = index; above-- > 0 && !is_header(lines[above]);)
            if (sets_mode(lines[above]))
                lines[above].clear();
        lines[index] = harmless_mode;
    }
    else
        lost_mode |= may_turn_mode_down(line);
    const bool opened_table = is_header(line) || is_broken_header(line);
    while (opened_table && ++index < lines.size() && !is_header(lines[index]))
        lost_mode |= may_turn_mode_down(std::exchange(lines[index], ""));
}

// The parser's own words for `store = /shared` do not say what to do.
Problem explain_slip(const Problem& slip, const Strings& lines, SettingCheck objection_to)
{
    const std::size_t index = index_of(slip);
    if (const auto start = find_open_list(lines, index))
        return {static_cast<int>(*start + 1), "a bracket or a quote that opens here is not closed"};
    const std::string_view line = index < lines.size() ? std::string_view(lines[index]) : "";
    if (trim(line).starts_with("[netif]") && contains(slip.message, "redefine"))
        return {slip.line,
                "netif is set above already; keep one [netif], and in it write default = \"SPEC\""};
    const std::string_view value = trim(after(line, "=", "#"));
    if (value.starts_with("\u201c") || value.starts_with("\u201d") || value.starts_with("\u2018"))
        return {slip.line, "these quotes are curly; use straight ones (\")"};
    const std::string mended = format("{} = \"{}\"", key_of(line), value);
    const auto quoted = parse_toml(mended);
    const bool is_bare = !value.empty() && value.find_first_of("\"'[{") == value.npos;
    if (!is_bare || parses(trim(line)) || !std::holds_alternative<Value>(quoted))
        return {slip.line, printable(slip.message)};
    if (lower(value) == "true" || lower(value) == "false")
        return {slip.line, format("write {} in lower case", value)};
    if (std::string objection = objection_to(std::get<Value>(quoted)); !objection.empty())
        return {slip.line, std::move(objection)};
    return {slip.line, format("text needs quotes, as in {}", printable(clip(mended, 100)))};
}

} // namespace

Salvaged salvage_toml(std::string_view text, SettingCheck objection_to)
{
    if (auto parsed = parse_toml(text); std::holds_alternative<Value>(parsed))
        return {std::get<Value>(std::move(parsed))};
    const bool lines_end_in_cr = !contains(text, "\n");
    const auto views = split(text, lines_end_in_cr ? '\r' : '\n');
    Strings lines(views.begin(), views.end());
    Salvaged read;
    constexpr int most_slips = 20;
    for (int slips = 0; slips <= most_slips; ++slips) {
        auto parsed = parse_toml(with_netif_as_table(lines));
        if (Value* document = std::get_if<Value>(&parsed)) {
            read.document = std::move(*document);
            if (read.slip)
                read.slip->message += "; the lines that can be read apply";
            return read;
        }
        const Problem& slip = std::get<Problem>(parsed);
        if (!read.slip)
            read.slip = explain_slip(slip, lines, objection_to);
        if (const auto start = find_open_list(lines, index_of(slip)))
            for (std::size_t index = *start; index < std::min(index_of(slip), lines.size()); ++index)
                read.lost_mode |= may_turn_mode_down(std::exchange(lines[index], ""));
        else
            drop_line(lines, index_of(slip), read.lost_mode);
    }
    read.slip->message += "; the whole file is ignored";
    read.lost_mode = std::any_of(views.begin(), views.end(), may_turn_mode_down);
    return read;
}

} // namespace swhy
