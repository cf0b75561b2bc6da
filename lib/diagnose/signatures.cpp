#include "diagnose/signatures.h"

#include "base/format.h"
#include "config/built_in.h"
#include "runtime/table.h"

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

// Rules look for lines of just the kinds that the built-in rows have.
std::string row_problem(const Signature& row, const std::vector<Signature>& built_in_rows,
                        const runtime::Runtimes& runtimes)
{
    if (row.kind == Kind::unknown || (row.any.empty() && row.all.empty()))
        return "a [[signature]] needs a kind, and any or all";
    if (contains(row.any, "") || contains(row.all, "") || contains(row.none, ""))
        return "a [[signature]] has an empty text, which every line would match";
    const auto has_its_kind = [&](const Signature& other) { return other.kind == row.kind; };
    if (std::none_of(built_in_rows.begin(), built_in_rows.end(), has_its_kind))
        return format("no line of a log can point at {}; for a program's own error, use task.exit",
                      name_of(row.kind));
    if (row.runtime.empty() || runtimes.named(row.runtime))
        return "";
    Strings known;
    for (const runtime::Runtime& other : runtimes.rows())
        known.push_back(other.name);
    return "a [[signature]] is limited to " + runtime::no_such_runtime(row.runtime, known);
}

} // namespace

void describe(Fields& field, Signature& signature)
{
    field("kind", signature.kind)("any", signature.any)("all", signature.all)("none", signature.none);
    field("runtime", signature.runtime)("advice", signature.advice);
}

std::string LogMatch::excerpt() const
{
    // As after "Fatal error:", the message may be on the next line.
    const std::string_view text = trim(line());
    const bool is_heading = text.ends_with(':') && index + 1 < log->lines.size();
    return clip(is_heading ? format("{} {}", text, trim(log->lines[index + 1])) : std::string(text), 200);
}

std::string LogMatch::quote() const
{
    return format("{} says: {}", base_name(log->path), excerpt());
}

bool LogMatch::is_quoted_in(const Strings& evidence) const
{
    return std::any_of(evidence.begin(), evidence.end(),
                       [text = excerpt()](const std::string& sentence) { return contains(sentence, text); });
}

Signatures load_signatures(const Config& config)
{
    const auto own = decode_table<Signature>(built_in_rows(built_in::signatures, "signature"), config).rows;
    const runtime::Runtimes runtimes(config);
    Signatures table = decode_table<Signature>(
        config.signature_rows, config, [&](const Signature& row) { return row_problem(row, own, runtimes); });
    table.rows.insert(table.rows.end(), own.begin(), own.end());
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
