#include "diagnose/log_ending.h"

#include "base/format.h"
#include "diagnose/last_words.h"
#include "diagnose/log_line.h"
#include "diagnose/stops.h"

#include <algorithm>
#include <cctype>

namespace swhy {
namespace {

// Long enough for the stack traces of a few ranks.
constexpr std::size_t closing_lines = 150;

enum class Topic { none, network, other };

// Lines that only pass on somebody else's failure have no topic.
Topic topic_of(const std::string& line)
{
    if (!is_the_jobs(line) || is_indented(line))
        return Topic::none;
    const std::string text = lower(line);
    if (contains_any(text, {"connect", "unreachable", "no route", "timed out", "timeout", "socket", "address",
                            "interface", "network", "dial", "bind", "listen", "tcp", "gloo", "nccl",
                            "rendezvous", "urlopen", "peer"}))
        return Topic::network;
    if (contains_any(text,
                     {"childfailed", "calledprocess", "failed (exitcode", "error_file", "mpi_", "exit status",
                      "exit code", "above exception", "nonzero", "non-zero", "error code"}))
        return Topic::none;
    return contains_any(text, {"error", "exception", "fatal", "assert", "panic"}) ? Topic::other
                                                                                  : Topic::none;
}

// R and Julia put the message on an indented line after "Error in ...".
Topic last_topic(const LogTail& log, std::size_t first)
{
    for (std::size_t index = log.lines.size(); index-- > first;) {
        const Topic topic = topic_of(log.lines[index]);
        if (topic == Topic::other && index + 1 < log.lines.size() &&
            topic_of(std::string(trim(log.lines[index + 1]))) == Topic::network)
            return Topic::network;
        if (topic != Topic::none)
            return topic;
    }
    return Topic::none;
}

bool has_word(std::string_view line, std::string_view word)
{
    const auto is_edge = [&](std::size_t index) {
        return index >= line.size() || !std::isalnum(static_cast<unsigned char>(line[index]));
    };
    for (std::size_t at = line.find(word); at != line.npos; at = line.find(word, at + 1))
        if (is_edge(at - 1) && is_edge(at + word.size()))
            return true;
    return false;
}

// "cp: cannot stat 'x'". Tools also say such things and go on, so it counts only at the very end.
bool is_tools_complaint(const std::string& line)
{
    const std::size_t signed_to = line.find(": ");
    return signed_to != line.npos && signed_to < line.find(' ') && reads_like_error(line.substr(signed_to)) &&
           !contains_any(lower(line), {"warn", "note", "info", "ignored", "no error", " 0 error"});
}

// After a program that failed, a script prints "Done" all the same, and a site may add a table. So the graver
// the line, the more must follow it.
bool went_on_from(const LogMatch& match, bool is_grave)
{
    constexpr std::size_t more_than_a_footer = 25;
    constexpr std::size_t a_few = 3;
    const std::size_t count = ordinary_lines_at_end(*match.log, match.index);
    const std::string last = lower(match.log->lines.back());
    const bool succeeded =
        contains_any(last, {"success", "done", "finished", "complete", "normal termination"}) &&
        !contains_any(last, {"unsuccess", "incomplete", "abnormal", "not ", "fail"});
    return count >= (succeeded && !is_grave ? a_few : more_than_a_footer);
}

bool tells_of_failure(const Story& story, const LogMatch& match)
{
    const Kind kind = match.signature->kind;
    return match.signature->runtime.empty() && closing_match(story, kind) == &match &&
           !went_on_from(match, name_of(kind).starts_with("task.") || is_error_report(match.line()));
}

} // namespace

std::size_t closing_start(const LogTail& log)
{
    return log.lines.size() - std::min(log.lines.size(), closing_lines);
}

const LogMatch* closing_match(const Story& story, Kind kind)
{
    const LogMatch* found = nullptr;
    // What follows "Traceback" is the error itself.
    const bool is_any_error = kind == Kind::task_exit;
    for (const LogMatch& match : story.matches)
        if (match.signature->kind == kind && match.index >= closing_start(*match.log) &&
            (is_any_error || last_topic(*match.log, match.index + 1) != Topic::other))
            found = &match;
    return found;
}

bool ends_in_other_error(const Story& story)
{
    bool other = false;
    for (const LogTail& log : story.evidence.logs) {
        const Topic topic = last_topic(log, closing_start(log));
        if (topic == Topic::network)
            return false;
        other = other || topic == Topic::other;
    }
    return other;
}

std::string closing_line_with(const Story& story, std::string_view word)
{
    for (const LogTail& log : story.evidence.logs)
        for (std::size_t index = log.lines.size(); index-- > closing_start(log);)
            if (topic_of(log.lines[index]) != Topic::none && has_word(log.lines[index], word))
                return clip(trim(log.lines[index]), 200);
    return "";
}

std::size_t ordinary_lines_at_end(const LogTail& log, std::size_t after)
{
    std::size_t count = 0;
    for (std::size_t index = log.lines.size(); index-- > after + 1 && !reads_like_error(log.lines[index]);)
        count += is_frame(log.lines[index]) ? 0 : 1;
    return count;
}

std::optional<LogMatch> closing_report(const Story& story)
{
    constexpr std::size_t very_end = 2;
    for (const LogTail& log : story.evidence.logs)
        for (std::size_t index = log.lines.size(); index-- > closing_start(log);) {
            const LogMatch match{nullptr, &log, index};
            const bool is_last = index + very_end >= log.lines.size();
            if ((is_error_report(match.line()) || (is_last && is_tools_complaint(match.line()))) &&
                is_own_line(story, match.line(), {}))
                return went_on_from(match, true) ? std::nullopt : std::optional(match);
        }
    return std::nullopt;
}

bool log_ends_in_failure(const Story& story)
{
    // The last line of a kind is the one that counts, and the logs' last matches are among those.
    constexpr std::size_t last_few = 20;
    const auto from =
        story.matches.end() - static_cast<std::ptrdiff_t>(std::min(last_few, story.matches.size()));
    return find_line(story, "srun: error: ") || closing_report(story) ||
           std::any_of(from, story.matches.end(),
                       [&](const LogMatch& match) { return tells_of_failure(story, match); });
}

std::optional<LogMatch> mpi_abort_line(const Story& story)
{
    for (const LogTail& log : story.evidence.logs)
        for (std::size_t index = log.lines.size(); index-- > closing_start(log);)
            if (tells_of_mpi_abort(log.lines[index]) && is_the_jobs(log.lines[index]))
                return LogMatch{nullptr, &log, index};
    return std::nullopt;
}

} // namespace swhy
