#include "diagnose/log_line.h"

#include "base/text.h"

#include <algorithm>
#include <cctype>

namespace swhy {
namespace {

bool has_letter_at(std::string_view text, std::size_t index)
{
    return index < text.size() && std::isalpha(static_cast<unsigned char>(text[index]));
}

bool is_decimal(std::string_view word)
{
    return contains(word, ".") && word.find_first_not_of("0123456789.e+-%") == word.npos;
}

// "error: 0.5" or "error: 0.5, accuracy: 0.9", but not "error: bad value: 0.5" or "error: 0.5 is too large".
bool gives_a_measure(std::string_view text)
{
    const std::string_view value = trim(after(after(text, "error"), ":"));
    return is_decimal(value.substr(0, value.find_first_of(" \t,;"))) &&
           is_decimal(trim(text.substr(text.rfind(':') + 1)));
}

} // namespace

std::string_view signer_of(std::string_view line)
{
    return base_name(line.substr(0, line.find(": ")));
}

Author author_of(std::string_view line)
{
    const std::string_view signer = signer_of(line);
    // slurmstepd also writes onto the end of an unfinished line.
    return signer == "swhy"               ? Author::swhy
           : signer == "srun"             ? Author::srun
           : contains(line, "slurmstepd") ? Author::slurmstepd
                                          : Author::job;
}

bool is_verdict_on(std::string_view job, std::string_view line)
{
    constexpr std::string_view start = "swhy: job ";
    return line.starts_with(start) && line.substr(start.size()).starts_with(job) &&
           line.substr(start.size() + job.size()).starts_with(": ");
}

bool is_indented(std::string_view line)
{
    return line.starts_with(' ') || line.starts_with('\t');
}

bool is_rule(std::string_view line)
{
    return line.find_first_not_of("-=* ") == line.npos;
}

bool is_frame(std::string_view line)
{
    const std::string_view text = trim(line);
    const bool numbered =
        text.size() > 1 && (text[0] == '[' || text[0] == '#') && text[1] >= '0' && text[1] <= '9';
    if (!is_indented(line))
        return numbered && text[0] == '#';
    return numbered || text.starts_with("at ") || text.starts_with("@ ") || text.starts_with("File \"");
}

bool tells_of_mpi_abort(std::string_view line)
{
    return contains_any(line, {"MPI_ABORT was invoked", "called MPI_Abort", "MPI_ERRORS_ARE_FATAL"});
}

bool reads_like_error(std::string_view line)
{
    std::string text = lower(line);
    // Open MPI's hint that it left out repeats.
    if (contains_any(text, {"has sent help message", "have sent help message", "all help / error messages"}))
        return false;
    // A link to a page on errors is no error.
    for (std::size_t link = 0; (link = text.find("://")) != text.npos;)
        text.erase(link, text.find(' ', link) - link);
    return tells_of_mpi_abort(line) ||
           contains_any(text, {"error", "exception", "fatal", "assert", "no such file", "not found", "denied",
                               "what():", ": cannot ", ": can't ", "unbound variable", "undefined reference",
                               "double free", "mpi_err_", "no rule to make", "unexpected end",
                               "has exited due to process rank"});
}

bool only_counts_errors(std::string_view line)
{
    const std::string text = " " + lower(line);
    return !is_error_report(line) &&
           (gives_a_measure(text) || contains_any(text, {" 0 errors", " no errors", " without errors"}) ||
            text.ends_with(" errors: 0"));
}

bool is_error_report(std::string_view line)
{
    line.remove_prefix(std::min(line.find_first_not_of(" \t*{|!#=-"), line.size()));
    const std::string text = lower(line);
    if (gives_a_measure(text))
        return false;
    for (const std::string_view mark : {"error:", "exception:", "fatal:"})
        if (const std::size_t at = text.find(mark); at != text.npos) {
            const std::string_view lead = line.substr(0, at);
            const bool is_name = has_letter_at(line, at - 1) && line[at] == 'E';
            if (lead.empty() || is_name || line.substr(at, 2) == "ER" || lead.ends_with(": ") ||
                lead.ends_with("] "))
                return true;
        }
    const auto begins = [&](std::string_view start) { return text.starts_with(start); };
    const Strings openings = {"error in rule ", "error using ", "fatal error", "panic: "};
    return std::any_of(openings.begin(), openings.end(), begins) ||
           ((line.starts_with("ERROR") || line.starts_with("FATAL")) && !has_letter_at(line, 5));
}

} // namespace swhy
