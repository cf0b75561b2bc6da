// swhy [JOB|FILE]...: why it ended.
#include "tools/explain.h"

#include "base/file.h"
#include "base/format.h"
#include "tools/screen.h"

#include <algorithm>
#include <cstdio>

namespace swhy::tool {
namespace {

Table group_table(bool of_array)
{
    return {.columns = {{"COUNT", true},
                        {of_array ? "TASKS" : "JOBS", false, true},
                        {"NODES", false, true},
                        {"OUTCOME", false, true},
                        {.name = "KIND", .extra = true},
                        {.name = "CONFIDENCE", .extra = true},
                        {.name = "EXAMPLE", .extra = true}},
            .indent = 2};
}

// Whole in the JSON, and for a script; on the screen, a list of 3,000 would bury the answer.
std::string shortened(const std::string& list, std::size_t limit)
{
    const std::size_t comma = list.rfind(',', limit);
    return list.size() <= limit + 4 || comma == std::string::npos ? list : list.substr(0, comma) + ",...";
}

std::string members_of(const Value& group)
{
    return group["indexes"].is_null() ? join(texts_of(group["jobs"]), ",") : group["indexes"].text();
}

void print_groups(const Call& call, const Value& groups, bool table_only)
{
    constexpr std::size_t most_rows = 12;
    Table table = group_table(!groups.items()[0]["indexes"].is_null());
    for (const Value& group : groups.items()) {
        const std::size_t limit = table_only ? SIZE_MAX - 4 : 18;
        if (table_only || table.rows.size() < most_rows || group["kind"].text() == "none")
            table.rows.push_back({plain(group["count"]), shortened(members_of(group), limit),
                                  shortened(group["nodes"].text(), limit), outcome_of(group),
                                  group["kind"].text(), group["confidence"].text(), group["example"].text()});
    }
    table.indent = table_only ? 0 : 2;
    table.print(call);
    if (table.rows.size() < groups.items().size())
        paragraph(
            format("and {} more; --output=+KIND lists them all.", groups.items().size() - table.rows.size()));
}

std::string as_sentence(const std::string& text)
{
    return text.ends_with('.') ? text : text + ".";
}

// Each on one line however long, so that it can be copied.
void print_reruns(const Value& answer)
{
    const auto throttle = answer["array_throttle"].integer();
    const auto option = [&](std::string_view field) {
        const std::string& whole = answer[field].text();
        return (whole.size() > 2000
                    ? format("sbatch $(swhy --json {} | jq -r .{})", answer["job"].text(), field)
                    : whole) +
               (throttle ? format("%{}", *throttle) : "");
    };
    Strings lines;
    if (!answer["rerun"].is_null())
        lines.push_back(option("rerun"));
    // A script may have dealt with its failure, by a second try or a fallback.
    if (!answer["rerun_with_masked"].is_null())
        lines.insert(lines.end(), {lines.empty() ? "if the failure spoiled their results:"
                                                 : "or, with the tasks that completed despite a failure:",
                                   option("rerun_with_masked")});
    for (const std::string& line : lines)
        print_line(format("  {}  {}", &line == lines.data() ? styled("Rerun", Style::bold) : "     ",
                          printable(line)));
}

bool is_told_in_cause(const Value& answer, const Value& cause, const Value& warning)
{
    const Strings evidence = texts_of(warning["evidence"]);
    const Strings told = texts_of(cause["evidence"]);
    const bool heads_answer = contains(cause["summary"].text(), warning["summary"].text());
    // Of many jobs, the first sentence names the example.
    return (heads_answer && (evidence.empty() || !told.empty())) ||
           (!evidence.empty() &&
            (answer["groups"].items().empty() ? evidence == told : contains(told, evidence[0])));
}

// What stands under the evidence, each line with its label.
void print_notes(const Value& answer, const Value& cause)
{
    Strings then;
    for (const Value& consequence : answer["consequences"].items())
        then.push_back(as_sentence(consequence["summary"].text()));
    labelled_list("Then", then);

    for (const Value& group : answer["groups"].items())
        for (const std::string& pattern : texts_of(group["patterns"]))
            if (&group != answer["groups"].items().data())
                labelled("Also", format("{}: {}. {}", shortened(members_of(group), 40),
                                        group["summary"].text(), pattern));
    labelled_list("Try", texts_of(cause["advice"]), Style::green);
    print_reruns(answer);

    for (const Value& warning : answer["warnings"].items()) {
        if (is_told_in_cause(answer, cause, warning))
            continue;
        Strings parts{as_sentence(warning["summary"].text())};
        for (const Value* list : {&warning["evidence"], &warning["advice"]})
            if (!list->items().empty()) {
                // A line of the log may lack a full stop.
                parts.back() = as_sentence(parts.back());
                parts.push_back(list->items()[0].text());
            }
        labelled("Note", join(parts, " "), Style::yellow);
    }
    if (const std::string& says = answer["slurm_says"].text(); !says.empty())
        labelled("Slurm",
                 as_sentence((answer["step"].is_null() ? "says " : "says of the whole job: ") + says));
    print_footnotes(answer);
}

bool has_notes(const Value& answer, const Value& cause)
{
    for (const Value* list :
         {&answer["consequences"], &cause["advice"], &answer["warnings"], &answer["earlier_attempts"]})
        if (!list->items().empty())
            return true;
    return !answer["slurm_says"].text().empty() || !answer["rerun"].is_null();
}

// Of a job that still runs, a stall or a failing connection is the news.
Value leading_finding(const Value& answer)
{
    const Value& cause = answer["cause"];
    if (cause["kind"].text() != "none" || answer["state"].text() != "RUNNING" ||
        !answer["groups"].items().empty())
        return cause;
    for (Value warning : answer["warnings"].items())
        if (const std::string kind = warning["kind"].text();
            kind == "timeout.stalled" || kind == "net.unreachable")
            return warning.set("summary", "running, but " + warning["summary"].text());
    return cause;
}

void print_answer(const Call& call, const Value& answer)
{
    const Value cause = leading_finding(answer);
    const Value& groups = answer["groups"];
    if (!groups.items().empty() && (call.has("output") || call.has("noheadings")))
        return print_groups(call, groups, true);

    const std::string& confidence = cause["confidence"].text();
    headline(format("{}: {}", job_title(answer), cause["summary"].text()), confidence,
             confidence == "confirmed" ? Style::green : Style::yellow);
    if (!cause["evidence"].items().empty())
        blank_line();
    for (const std::string& sentence : texts_of(cause["evidence"]))
        paragraph(clip(sentence, 800));
    // What became of a heterogeneous job's other parts is among the consequences.
    if (groups.items().size() > 1 &&
        (!contains(groups.items()[0]["example"].text(), "+") || contains(answer["job"].text(), ","))) {
        blank_line();
        print_groups(call, groups, false);
    }
    if (has_notes(answer, cause))
        blank_line();
    print_notes(answer, cause);
}

// "123,124_[1,3]" is two jobs, unless a file has that name.
Strings split_list(const std::string& argument)
{
    if (argument.empty() || argument[0] < '0' || argument[0] > '9' || exists(argument))
        return {argument};
    Strings jobs{""};
    bool in_brackets = false;
    for (const char letter : argument) {
        in_brackets = letter == '[' || (in_brackets && letter != ']');
        if ((letter == ',' || letter == ' ' || letter == '\n') && !in_brackets)
            jobs.emplace_back();
        else
            jobs.back() += letter;
    }
    std::erase(jobs, "");
    return jobs;
}

// `swhy lst` is more likely a slip than a file that is not there.
bool is_mistyped_command(const std::string& word)
{
    Strings names;
    for (const Subcommand& command : commands())
        if (!command.name.empty())
            names.push_back(command.name);
    const bool letters =
        !word.empty() && word.find_first_not_of("abcdefghijklmnopqrstuvwxyz") == std::string::npos;
    const auto meant = letters && !exists(word) ? closest(word, names) : std::nullopt;
    if (meant)
        complain(format("\"{}\" is no job, file or command; did you mean swhy {}?", word, *meant));
    return meant.has_value();
}

// `swhy 123 show`
bool has_misplaced_command(const Strings& arguments)
{
    for (const Subcommand& command : commands())
        if (!command.name.empty() && contains(arguments, command.name) && !exists(command.name)) {
            Strings meant = arguments;
            std::erase(meant, command.name);
            meant.resize(std::min<std::size_t>(meant.size(), command.most));
            meant.insert(meant.begin(), command.name);
            complain(format("the command comes first; did you mean swhy {}?", join(meant, " ")));
            return true;
        }
    return false;
}

int explain(const Call& call)
{
    const std::string wanted = lower(lookup(call.options, "output"));
    if (!group_table(!contains(wanted, "jobs")).accepts(call) || has_misplaced_command(call.arguments) ||
        (!call.arguments.empty() && is_mistyped_command(call.arguments[0])))
        return SWHY_BAD_CALL;
    if (call.has("name") && !call.arguments.empty()) {
        complain("give jobs or --name, not both");
        return SWHY_BAD_CALL;
    }
    bool first = true;
    const auto present = [&](const Value& answer) {
        if (!std::exchange(first, false))
            blank_line();
        print_answer(call, answer);
    };
    if (call.has("name"))
        return finish(call, swhy_explain_name(call.context, lookup(call.options, "name").c_str()), present);
    if (call.arguments.empty())
        return finish(call, swhy_explain(call.context, nullptr), present);
    int status = SWHY_OK;
    for (const std::string& argument : call.arguments)
        for (const std::string& job : split_list(argument))
            status = std::max(status, finish(call, swhy_explain(call.context, job.c_str()), present));
    return status;
}

const bool added = add_command({
    .arguments = "[JOB|FILE]...",
    .summary = "Says why a Slurm job ended: by default, your latest. JOB is 123, 123.0, 123_7, 123_[1-9] or "
               "123+1. FILE is a job's output, or - for standard input.",
    .most = SIZE_MAX,
    .options = with_job_options(with_table_options({
        {"--name", "NAME", "One answer for the jobs with this name or glob"},
        {"--since", "PERIOD", "How far back --name looks, such as 12h or 7d", "since"},
    })),
    .run = explain,
});

} // namespace

std::string outcome_of(const Value& group)
{
    const std::string& summary = group["summary"].text();
    if (group["message"].is_null())
        return summary;
    const std::int64_t messages = group["messages"].integer().value_or(1);
    return format("{}: {}{}", summary, group["message"].text(),
                  messages > 1 ? format(" (one of {} messages)", messages) : "");
}

std::string job_title(const Value& answer)
{
    const std::string& job = answer["job"].text();
    const std::string name = clip(answer["name"].text(), 40);
    if (answer["user"].is_null())
        return job == "-"                                                   ? "Standard input"
               : job.find_first_not_of("0123456789_+") == std::string::npos ? "Job " + job
                                                                            : std::string(base_name(job));
    if (contains(job, ",") && !contains(job, "["))
        return "Jobs named " + name;
    const std::string& step = answer["step"].text();
    return format("Job {}{}{}{}", clip(job, 30), step.empty() ? "" : ".", step,
                  name.empty() ? "" : format(" ({})", name));
}

void print_footnotes(const Value& answer)
{
    Strings earlier;
    for (const Value& attempt : answer["earlier_attempts"].items())
        earlier.push_back(format("attempt {}: {}.", attempt["restart"].integer().value_or(0) + 1,
                                 attempt["cause"]["summary"].text()));
    constexpr std::size_t most_attempts = 5;
    earlier.erase(earlier.begin(), earlier.end() - std::min(earlier.size(), most_attempts));
    labelled_list("Before", earlier);
    if (!answer["missing"].items().empty())
        blank_line();
    labelled_list("Missing", texts_of(answer["missing"]), Style::faint);
}

} // namespace swhy::tool
