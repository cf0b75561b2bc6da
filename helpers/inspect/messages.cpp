#include "helpers/inspect/messages.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "record/names.h"

#include <algorithm>
#include <set>

namespace swhy::inspect {

std::string epilogue(const Verdict& verdict, bool told_of_refusal)
{
    constexpr std::size_t longest = 400;
    const Finding& cause = verdict.cause;
    if (cause.kind == Kind::none)
        return {};
    Strings lines{format("job {}: {}{}", verdict.job, cause.summary,
                         cause.confidence == Confidence::likely ? " (likely)" : "")};
    // The summary of a plain exit says it all, and nodes that refuse a step have said why.
    const auto is_refused = [](const StepOutcome& step) { return step.outcome == "refused"; };
    const bool said =
        cause.kind == Kind::task_exit ||
        (told_of_refusal && std::any_of(verdict.steps.begin(), verdict.steps.end(), is_refused));
    if (!cause.evidence.empty() && !said)
        lines.push_back(cause.evidence.front());
    if (!cause.advice.empty() && !said)
        lines.push_back("Try: " + cause.advice.front());
    lines.push_back(format("For the whole story: swhy {}", verdict.job));
    std::string text;
    for (const std::string& line : lines)
        text += format("swhy: {}\n", printable(clip(line, longest)));
    return text;
}

std::string new_warnings(const std::vector<Record>& records, Told& told)
{
    constexpr std::uint32_t most_lines = 4;
    std::set<std::string> known(told.notices.begin(), told.notices.end());
    std::map<std::string, Strings> nodes_by_notice;
    for (const Record& record : records)
        for (const Notice& notice : record.warnings) {
            std::string key = format("{} {}", record.key.node, notice.message);
            if (notice.printed || told.lines > most_lines || !known.insert(key).second)
                continue;
            told.notices.push_back(std::move(key));
            nodes_by_notice[notice_text(notice)].push_back(record.key.node);
        }
    std::string text;
    for (const auto& [notice, nodes] : nodes_by_notice) {
        if (told.lines < most_lines)
            text += format("swhy: {}: {}\n", printable(fold_hosts(nodes)), printable(notice));
        else if (told.lines == most_lines)
            text += format("swhy: There are more warnings; see: swhy {}\n", job_label(records.front().key));
        ++told.lines;
    }
    return text;
}

bool has_new_warnings(const std::vector<Record>& records, Told told)
{
    return !new_warnings(records, told).empty();
}

} // namespace swhy::inspect
