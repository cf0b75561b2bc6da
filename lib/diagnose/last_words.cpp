#include "diagnose/last_words.h"

#include "base/file.h"
#include "base/format.h"
#include "diagnose/failures.h"
#include "diagnose/log_ending.h"
#include "diagnose/log_line.h"
#include "diagnose/programs.h"

#include <algorithm>
#include <functional>

namespace swhy {
namespace {

// A launcher's, a build tool's or a shell's word that something failed, which says nothing of what or why.
bool only_passes_on(const std::string& line)
{
    const std::string text = lower(line);
    return is_frame(line) || tells_of_mpi_abort(line) ||
           (author_of(line) == Author::srun && contains_any(text, {": task ", ": tasks "})) ||
           (text.starts_with("make") && contains(text, "] error ")) ||
           (contains(text, ": line ") && contains_any(text, {" aborted  ", " killed  "})) ||
           contains_any(text, {"childfailederror", "error_file:", "end of error message", "with errorcode",
                               "has exited due to process rank", "error message you will",
                               "error termination", "above for error message", "above exception",
                               "error stack:", "ld returned", "error is not recoverable",
                               "occurred in socket closed", "*** unknown error", "errorcode: "});
}

// Not every exception of Python's has "Error" in its name.
bool ends_traceback(const LogTail& log, std::size_t index)
{
    std::size_t frames = index;
    while (frames > 0 && is_indented(log.lines[frames - 1]))
        --frames;
    return frames > 0 && frames < index && !is_indented(log.lines[index]) &&
           log.lines[frames - 1].starts_with("Traceback ");
}

bool is_report(const LogTail& log, std::size_t index)
{
    return is_error_report(log.lines[index]) || ends_traceback(log, index);
}

std::optional<LogMatch> find_last(const Story& story, const Strings& ignored, bool errors_only)
{
    // The frames of a stack trace are indented, and do not count.
    constexpr std::size_t last_lines = 30;
    std::optional<LogMatch> passed_on;
    for (const LogTail& log : story.evidence.logs)
        for (std::size_t index = log.lines.size(), seen = 0;
             index-- > closing_start(log) && seen < last_lines;) {
            const std::string& line = log.lines[index];
            seen += is_indented(line) ? 0 : 1;
            if (!is_own_line(story, line, ignored) || is_rule(line) ||
                (errors_only && (!reads_like_error(line) || only_counts_errors(line)) &&
                 !ends_traceback(log, index)))
                continue;
            if (!errors_only || !only_passes_on(line))
                return LogMatch{nullptr, &log, index};
            if (!passed_on || (passed_on->log == &log && !is_frame(line)))
                passed_on = LogMatch{nullptr, &log, index};
        }
    return passed_on;
}

std::optional<LogMatch> find_first(const Story& story, const std::function<bool(const LogMatch&)>& wanted)
{
    for (const LogTail& log : story.evidence.logs)
        for (std::size_t index = 0; index < log.lines.size(); ++index)
            if (const LogMatch match{nullptr, &log, index}; wanted(match))
                return match;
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

Strings other_speakers(const Story& story, const Failure& failure)
{
    Strings others = later_cleanups(story, failure);
    const Death* child = failure.record->is_batch() ? failure.child : nullptr;
    // The shell speaks for a command that it could not start, or that a signal ended.
    if (child && !is_shell(child->program) && child->end.code != 0 && child->end.code != 126 &&
        child->end.code != 127) {
        others.emplace_back(script_name);
        for (const Death& death : failure.record->deaths)
            if (death.parent == failure.task->pid && death.program != child->program &&
                !is_shell(death.program) && is_system_tool(*failure.record, death))
                others.push_back(death.program);
    }
    return others;
}

} // namespace

// srun's lines are the job's only if it failed before it ran anything.
bool is_own_line(const Story& story, std::string_view line, const Strings& ignored)
{
    const bool srun_failed = story.first
                                 ? story.first->program() == "srun"
                                 : story.records.empty() && line.starts_with("srun: error: Unable to ");
    return (is_the_jobs(line) || (srun_failed && author_of(line) == Author::srun)) &&
           !contains(ignored, signer_of(line));
}

std::optional<LogMatch> last_error(const Story& story, const Strings& ignored)
{
    return find_last(story, ignored, true);
}

std::optional<LogMatch> last_line(const Story& story, const Strings& ignored)
{
    // Later steps write to the same log.
    return story.evidence.is_of_one_step() ? std::nullopt : find_last(story, ignored, false);
}

std::optional<LogMatch> own_error(const Story& story, const Failure& failure)
{
    return last_error(story, other_speakers(story, failure));
}

std::optional<LogMatch> own_report(const Story& story, const Failure& failure)
{
    const Strings others = other_speakers(story, failure);
    for (const LogTail& log : story.evidence.logs)
        for (std::size_t index = log.lines.size(); index-- > 0;)
            if (is_report(log, index) && is_own_line(story, log.lines[index], others))
                return LogMatch{nullptr, &log, index};
    return std::nullopt;
}

std::optional<LogMatch> first_report(const Story& story)
{
    return find_first(story, [&](const LogMatch& match) {
        return is_report(*match.log, match.index) && is_own_line(story, match.line(), {});
    });
}

const Death* earlier_author(const Story& story, const Failure& failure)
{
    if (!failure.record->is_batch() || !failure.child)
        return nullptr;
    const Death* found = nullptr;
    for (const Death& death : failure.record->deaths)
        if (death.parent == failure.task->pid && death.end.code != 0 &&
            death.end.at < failure.child->end.at && !is_system_tool(*failure.record, death))
            found = &death;
    if (!found)
        return nullptr;
    const Strings others = other_speakers(story, failure);
    const auto error = last_error(story, others);
    if (!error ||
        (signer_of(error->line()) == failure.child->program && found->program != failure.child->program))
        return nullptr;
    if (const auto last = last_line(story, others); last && last->follows(*error))
        return found;
    // Two programs failed, so a single error can be either's.
    const auto first = first_report(story);
    return first && first->log == error->log && first->index == error->index ? found : nullptr;
}

std::optional<LogMatch> first_complaint_of(const Story& story, std::string_view program)
{
    return find_first(story, [&](const LogMatch& match) {
        return signer_of(match.line()) == program && contains(match.line(), ": ");
    });
}

std::optional<LogMatch> first_objection_of_srun(const Story& story)
{
    const auto is_objection = [](const LogMatch& match) {
        return author_of(match.line()) == Author::srun &&
               contains_any(match.line(), {"error: ", "fatal: ", " option "});
    };
    const auto is_of_task = [&](const LogMatch& match) {
        return is_objection(match) && only_passes_on(match.line());
    };
    return find_first(story, is_of_task) ? std::nullopt : find_first(story, is_objection);
}

std::optional<LogMatch> first_complaint_of_shell(const Story& story)
{
    const auto is_complaint = [](const LogMatch& match) {
        const std::string_view said = after(match.line(), "/slurm_script: ");
        return said.ends_with("not found") || said.ends_with(": No such file or directory") ||
               contains(said, ": can't cd to ");
    };
    return find_first(story, is_complaint);
}

std::optional<std::string> advice_on(const Story& story, const LogMatch& line)
{
    for (const LogMatch& match : story.matches)
        if (match.log == line.log && match.index == line.index && !match.signature->advice.empty())
            return match.signature->advice;
    return std::nullopt;
}

std::optional<LogMatch> verdict_at_the_time(const Story& story)
{
    return find_first(story,
                      [&](const LogMatch& match) { return is_verdict_on(story.evidence.job, match.line()); });
}

std::optional<std::string> words_before_abort(const LogMatch& error)
{
    if (!tells_of_mpi_abort(error.line()))
        return std::nullopt;
    const Strings& lines = error.log->lines;
    std::size_t index = closing_start(*error.log);
    while (index < error.index && !tells_of_mpi_abort(lines[index]))
        ++index;
    while (index-- > closing_start(*error.log))
        if (is_the_jobs(lines[index]) && !is_rule(lines[index]))
            return "The line before that is: " + LogMatch{nullptr, error.log, index}.excerpt();
    return std::nullopt;
}

Strings quote_last_words(const Story& story, const Failure& failure)
{
    const Strings cleanups = later_cleanups(story, failure);
    const auto error = own_error(story, failure);
    const auto last = last_line(story, cleanups);
    // An error may be one that the script dealt with, long before it chose to exit.
    const bool script_chose =
        failure.record->is_batch() && failure.record->traced &&
        (!failure.child || !answer_of(failure.program(), failure.ending().code).empty());
    if (last && failure.ending().signal == 0 && (!error || (script_chose && last->follows(*error)))) {
        Strings quotes{quote_as_last(*last)};
        if (const auto any = last_error(story, cleanups); any && last->follows(*any))
            quotes.push_back("Earlier, " + any->quote());
        return quotes;
    }
    if (!error)
        return {};
    Strings quotes{error->quote()};
    const auto before = last_line(story, {failure.program()});
    if (const auto reason = words_before_abort(*error))
        quotes.push_back(*reason);
    else if (before && is_cleanup_tool(failure.program()) && error->follows(*before))
        quotes.push_back("Earlier, " + before->quote());
    else if (last && failure.record->is_batch() && failure.ending().code == 1 && last->follows(*error) &&
             !only_passes_on(error->line()))
        quotes.push_back(quote_as_last(*last));
    return quotes;
}

LastMessage as_message(const LogMatch& line, bool is_error)
{
    // The shell signs with the path of Slurm's copy of the script.
    const std::string text = line.excerpt();
    const std::string_view unsigned_text = after(text, "/slurm_script: ");
    return {line.log->path, unsigned_text.empty() ? text : std::string(unsigned_text), is_error};
}

std::optional<LastMessage> message_behind(const Story& story, const Finding& cause)
{
    if (cause.kind != Kind::task_exit && cause.kind != Kind::task_crash)
        return std::nullopt;
    const Strings cleanups = story.first ? later_cleanups(story, *story.first) : Strings();
    auto line = story.first ? own_error(story, *story.first) : last_error(story);
    const bool is_error = line && !only_passes_on(line->line()) && contains(cause.evidence, line->quote());
    if (!is_error)
        line = last_line(story, cleanups);
    if (!line || !(is_error || contains(cause.evidence, quote_as_last(*line))) ||
        story.evidence.shared_logs.contains(line->log->path))
        return std::nullopt;
    return as_message(*line, is_error);
}

void admit_shared_log(const Story& story, Finding& cause)
{
    for (const auto& [path, other_job] : story.evidence.shared_logs) {
        const std::string_view name = base_name(path);
        const auto quotes_it = [&](const std::string& sentence) {
            return contains(sentence, format("{} says: ", name)) ||
                   contains(sentence, format(" in {} is: ", name));
        };
        if (std::ranges::none_of(cause.evidence, quotes_it))
            continue;
        cause.evidence.push_back(
            format("{} to {} too, so what is quoted, and any advice that follows from it, may be about {}.",
                   other_job.empty() ? "Other tasks write" : format("Job {} wrote", other_job), name,
                   other_job.empty() ? "one of them" : "that job"));
        cause.advice.emplace_back(contains(story.evidence.job, "_")
                                      ? "Give each task a log of its own, with %A_%a in the file's name."
                                      : "Give each job a log of its own, with %j in the file's name.");
        return;
    }
}

} // namespace swhy
