#include "diagnose/last_words.h"

#include "base/file.h"
#include "base/format.h"
#include "diagnose/failures.h"

#include <algorithm>
#include <functional>

namespace swhy {
namespace {

// srun's lines are the job's only if it failed before it ran anything.
bool is_own_line(const Story& story, std::string_view line, const Strings& ignored)
{
    const bool srun_failed = story.first && story.first->program() == "srun";
    const std::string_view signer = base_name(line.substr(0, line.find(": ")));
    return (srun_failed || signer != "srun") && signer != "swhy" && !contains(line, "slurmstepd") &&
           !contains(ignored, signer);
}

bool reads_like_error(const std::string& line)
{
    static const Strings marks = {"error",        "exception", "fatal", "assert",
                                  "no such file", "not found", "denied"};
    const std::string lowered = lower(line);
    return std::any_of(marks.begin(), marks.end(),
                       [&](const std::string& mark) { return contains(lowered, mark); });
}

std::optional<LogMatch> find_last(const Story& story, const Strings& ignored, bool errors_only)
{
    constexpr std::size_t last_lines = 30;
    for (const LogTail& log : story.evidence.logs)
        for (std::size_t index = log.lines.size(); index-- > 0 && index + last_lines >= log.lines.size();)
            if (is_own_line(story, log.lines[index], ignored) &&
                (!errors_only || reads_like_error(log.lines[index])))
                return LogMatch{nullptr, &log, index};
    return std::nullopt;
}

std::optional<LogMatch> find_first(const Story& story, const std::function<bool(std::string_view)>& wanted)
{
    for (const LogTail& log : story.evidence.logs)
        for (std::size_t index = 0; index < log.lines.size(); ++index)
            if (wanted(log.lines[index]))
                return LogMatch{nullptr, &log, index};
    return std::nullopt;
}

std::string quote_as_last(const LogMatch& last)
{
    return format("The job's last line in {} is: {}", base_name(last.log->path), last.excerpt());
}

// What a trap ran after the failure has the log's last word, and explains nothing.
Strings later_cleanups(const Story& story, const Failure& failure)
{
    Strings tools = failure.cleanups;
    for (const Record* record : story.records)
        for (const Death& death : record->deaths)
            if (is_cleanup_tool(death.program) && death.program != failure.program() &&
                story.timeline.at(*record, death.end.at) > failure.at)
                tools.push_back(death.program);
    return tools;
}

} // namespace

std::optional<LogMatch> last_error(const Story& story, const Strings& ignored)
{
    return find_last(story, ignored, true);
}

std::optional<LogMatch> last_line(const Story& story, const Strings& ignored)
{
    // Later steps write to the same log.
    return story.evidence.is_of_one_step() ? std::nullopt : find_last(story, ignored, false);
}

std::optional<LogMatch> first_complaint_of_shell(const Story& story)
{
    const auto is_complaint = [](std::string_view line) {
        const std::string_view said = after(line, "/slurm_script: ");
        return said.ends_with("not found") || said.ends_with(": No such file or directory") ||
               contains(said, ": can't cd to ");
    };
    return find_first(story, is_complaint);
}

std::optional<LogMatch> verdict_at_the_time(const Story& story)
{
    const std::string start = format("swhy: job {}: ", story.evidence.job);
    return find_first(story, [&](std::string_view line) { return line.starts_with(start); });
}

Strings quote_last_words(const Story& story, const Failure& failure)
{
    const Strings cleanups = later_cleanups(story, failure);
    const auto error = last_error(story, cleanups);
    const auto last = last_line(story, cleanups);
    // An error may be one that the script dealt with, long before it chose to exit.
    const bool script_chose = failure.record->is_batch() && failure.record->traced && !failure.child;
    if (last && failure.ending().signal == 0 && (!error || (script_chose && last->follows(*error)))) {
        Strings quotes{quote_as_last(*last)};
        if (error)
            quotes.push_back("Earlier, " + error->quote());
        return quotes;
    }
    if (!error)
        return {};
    Strings quotes{error->quote()};
    const auto before = last_line(story, {failure.program()});
    if (before && is_cleanup_tool(failure.program()) && error->follows(*before))
        quotes.push_back("Earlier, " + before->quote());
    else if (last && failure.record->is_batch() && failure.ending().code == 1 && last->follows(*error))
        quotes.push_back(quote_as_last(*last));
    return quotes;
}

} // namespace swhy
