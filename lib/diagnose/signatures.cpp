#include "diagnose/signatures.h"

#include "base/format.h"
#include "config/built_in.h"

#include <algorithm>

namespace swhy {
namespace {

constexpr std::size_t longest_line = 2000;

bool matches(const Signature& signature, std::string_view line)
{
    const auto has = [&](const std::string& part) { return contains(line, part); };
    return (signature.any.empty() || std::any_of(signature.any.begin(), signature.any.end(), has)) &&
           std::all_of(signature.all.begin(), signature.all.end(), has) &&
           std::none_of(signature.none.begin(), signature.none.end(), has);
}

} // namespace

void describe(Fields& field, Signature& signature)
{
    field("kind", signature.kind)("any", signature.any)("all", signature.all)("none", signature.none);
    field("runtime", signature.runtime)("advice", signature.advice);
}

std::string LogMatch::excerpt() const
{
    return clip(trim(line()), 200);
}

std::string LogMatch::quote() const
{
    return format("{} says: {}", base_name(log->path), excerpt());
}

Signatures load_signatures(const Config& config)
{
    Signatures table =
        load_table<Signature>(built_in::signatures, "signature", config.signature_rows, config);
    const auto is_blank = [](const Signature& row) {
        return row.kind == Kind::unknown || (row.any.empty() && row.all.empty());
    };
    if (std::erase_if(table.rows, is_blank) > 0)
        table.problems.push_back(
            locate(config, {config.signature_rows.line, "a [[signature]] needs a kind, and any or all"}));
    for (Signature& row : table.rows)
        for (Strings* parts : {&row.any, &row.all, &row.none})
            for (std::string& part : *parts)
                part = lower(part);
    return table;
}

std::vector<LogMatch> match_signatures(const Signatures& signatures, const std::vector<LogTail>& logs)
{
    std::vector<LogMatch> found;
    for (const LogTail& log : logs) {
        // Few rows occur in a log at all, and finding that out at once saves asking each line.
        const std::string whole = lower(join(log.lines, "\n"));
        const auto occurs = [&](const std::string& part) { return contains(whole, part); };
        std::vector<const Signature*> candidates;
        for (const Signature& row : signatures.rows)
            if (row.all.empty() ? std::any_of(row.any.begin(), row.any.end(), occurs)
                                : occurs(row.all.front()))
                candidates.push_back(&row);
        for (std::size_t index = 0; index < log.lines.size() && !candidates.empty(); ++index) {
            const std::string line = lower(std::string_view(log.lines[index]).substr(0, longest_line));
            // swhy's own lines quote others.
            for (const Signature* row : candidates)
                if (!line.starts_with("swhy: ") && matches(*row, line))
                    found.push_back({row, &log, index});
        }
    }
    return found;
}

} // namespace swhy
