// swhy list and swhy nodes.
#include "base/format.h"
#include "tools/explain.h"
#include "tools/screen.h"

#include <algorithm>

namespace swhy::tool {
namespace {

// On standard error, so that a script gets the table alone.
void report_missing(const Value& answer)
{
    for (const std::string& sentence : texts_of(answer["missing"]))
        complain("missing: " + printable(sentence));
}

// Where an array's tasks failed in several ways, the summary's counts would push the cause off the line.
std::string summary_in_brief(const Value& job)
{
    const auto& groups = job["groups"].items();
    const auto went_wrong = [](const Value& group) { return group["kind"].text() != "none"; };
    if (std::count_if(groups.begin(), groups.end(), went_wrong) < 2 || groups[0]["indexes"].is_null())
        return job["cause"]["summary"].text();
    const std::int64_t alike = groups[0]["count"].integer().value_or(0);
    std::int64_t failures = 0;
    std::int64_t tasks = 0;
    for (const Value& group : groups) {
        const std::int64_t count = group["count"].integer().value_or(0);
        tasks += count;
        if (!contains(Strings{"none", "cancel.requested", "cancel.requeued"}, group["kind"].text()))
            failures += count;
    }
    return format("{}: {}",
                  alike < failures ? format("{} of {} failures", alike, failures)
                                   : format("{} of {} tasks", alike, tasks),
                  outcome_of(groups[0]));
}

// The state has a column of its own, and the line little room.
std::string masked_in_brief(const Value::Array& groups)
{
    std::int64_t tasks = 0;
    for (const Value& group : groups)
        tasks += group["count"].integer().value_or(0);
    return format("in {} of {}, {}", plain(groups[0]["count"]), tasks,
                  after(groups[0]["summary"].text(), ": "));
}

std::string cause_in_brief(const Value& job)
{
    const Value& cause = job["cause"];
    std::string summary = summary_in_brief(job);
    if (cause["kind"].text() != "none")
        return cause["confidence"].text() == "likely" ? "likely: " + summary : summary;
    if (const auto& groups = job["groups"].items(); !groups.empty() && groups[0]["masked"].flag() == true)
        return masked_in_brief(groups);
    if (job["warnings"].integer() > 0)
        return summary + " (see its warning)";
    // The state has a column of its own.
    if (const std::string_view reason = after(summary, "pending: "); !reason.empty())
        return std::string(reason);
    return job["state"].text() == "COMPLETED" ? "-" : summary;
}

int list(const Call& call)
{
    Table table{.columns = {{"JOB"}, {"NAME", false, true}, {"WHEN"}, {"STATE"}, {"CAUSE", false, true}},
                .one_line_each = true};
    for (const char* name :
         {"KIND", "CONFIDENCE", "NODE", "NODES", "SUBMITTED", "ELAPSED", "USER", "CLUSTER"})
        table.columns.push_back({.name = name, .extra = true});
    if (!table.accepts(call))
        return SWHY_BAD_CALL;
    return finish(call, swhy_list(call.context), [&](const Value& answer) {
        const std::string today = date_and_time(wall_now()).substr(0, 10);
        for (const Value& job : answer["jobs"].items()) {
            const Value& cause = job["cause"];
            const std::string submitted = date_and_time(job["submitted"].integer().value_or(0));
            const std::string when =
                submitted.size() < 16 ? "-" : submitted.substr(submitted.starts_with(today) ? 11 : 5, 5);
            const auto elapsed = job["elapsed"].number();
            table.rows.push_back(
                {job["job"].text(), call.has("output") ? job["name"].text() : clip(job["name"].text(), 16),
                 when, job["state"].text(), cause_in_brief(job), cause["kind"].text(),
                 cause["confidence"].text(), cause["node"].text(), job["nodes"].text(), submitted,
                 elapsed ? format_duration(*elapsed) : "", job["user"].text(), job["cluster"].text()});
        }
        table.print(call);
        if (table.rows.empty())
            complain(call.has("failed") ? "found no job that failed"
                     : call.has("user") ? "found no jobs"
                                        : "found no jobs of yours; -u USER lists another user's");
        if (const Strings masked = texts_of(answer["masked"]); !masked.empty())
            complain(format("not listed, as they completed despite a failure: {}",
                            printable(clip(join(masked, " "), 200))));
        report_missing(answer);
    });
}

// A label's value may hold anything, once these are escaped.
std::string label(const std::string& text)
{
    std::string escaped;
    for (const char letter : printable(text))
        escaped.append(letter == '\\' || letter == '"' ? "\\" : "") += letter;
    return escaped;
}

void print_metrics(const Value& answer)
{
    const auto heading = [](std::string_view name, std::string_view help) {
        print_line(format("# HELP swhy_node_{0} {1}\n# TYPE swhy_node_{0} gauge", name, help));
    };
    const auto gauge = [&](std::string_view name, std::string_view field, std::string_view help) {
        heading(name, help);
        for (const Value& node : answer["nodes"].items()) {
            const auto flag = node[field].flag();
            print_line(format("swhy_node_{}{{node=\"{}\"}} {}", name, label(node["node"].text()),
                              flag ? (*flag ? "1" : "0") : plain(node[field])));
        }
    };
    gauge("jobs", "jobs", "Jobs that ran on the node in the period.");
    gauge("users", "users", "Users whose jobs ran on the node.");
    gauge("failures", "failures", "Jobs that failed first on the node.");
    gauge("failed_users", "failed_users", "Users with a job that failed first on the node.");
    gauge("expected_failures", "expected", "The node's share of all failures, by its share of the jobs.");
    gauge("suspect", "suspect", "1 if several users fail on the node more than they do elsewhere.");
    heading("failures_by_kind", "Jobs that failed first on the node, by cause.");
    for (const Value& node : answer["nodes"].items())
        for (const Value::Member& kind : node["kinds"].members())
            print_line(format("swhy_node_failures_by_kind{{node=\"{}\",kind=\"{}\"}} {}",
                              label(node["node"].text()), label(kind.name), plain(kind.value)));
}

// "5 task.crash, 1 oom.node"
std::string commonest_kinds(const Value& kinds)
{
    Value::Object sorted = kinds.members();
    std::stable_sort(sorted.begin(), sorted.end(),
                     [](const auto& a, const auto& b) { return a.value.integer() > b.value.integer(); });
    Strings parts;
    for (const Value::Member& kind : sorted)
        parts.push_back(format("{} {}", plain(kind.value), kind.name));
    return parts.empty() ? "-" : join(parts, ", ");
}

int nodes(const Call& call)
{
    Table table{.columns = {{"NODE"},
                            {"JOBS", true},
                            {"FAILED", true},
                            {"EXPECTED", true},
                            {"USERS", true},
                            {"SUSPECT"},
                            {"CAUSES", false, true}}};
    if (!table.accepts(call))
        return SWHY_BAD_CALL;
    if (call.json && call.has("prometheus")) {
        complain("give --json or --prometheus, not both");
        return SWHY_BAD_CALL;
    }
    return finish(call, swhy_nodes(call.context), [&](const Value& answer) {
        const bool table_only = call.has("output") || call.has("noheadings");
        if (table_only || call.has("prometheus"))
            report_missing(answer);
        if (call.has("prometheus"))
            return print_metrics(answer);
        constexpr std::size_t most_rows = 20;
        Strings suspects;
        for (const Value& node : answer["nodes"].items()) {
            const bool suspect = node["suspect"].flag() == true;
            if (suspect)
                suspects.push_back(node["node"].text());
            if (suspect || table_only || call.has("all") || table.rows.size() < most_rows)
                table.rows.push_back({node["node"].text(), plain(node["jobs"]), plain(node["failures"]),
                                      format("{:.1f}", node["expected"].number().value_or(0)),
                                      format("{}/{}", plain(node["failed_users"]), plain(node["users"])),
                                      suspect ? "yes" : "no", commonest_kinds(node["kinds"])});
        }
        if (table_only)
            return table.print(call);
        headline(suspects.empty()
                     ? "No node stands out."
                     : format("Several users fail on {} more than they do elsewhere.", join_and(suspects)));
        paragraph(format("{} since {}, of which {} failed.",
                         format_count(answer["jobs"].integer().value_or(0), "job"),
                         date_and_time(std::max<std::int64_t>(answer["since"].integer().value_or(0), 1)),
                         plain(answer["failures"])),
                  0);
        if (!table.rows.empty()) {
            blank_line();
            table.print(call);
        }
        if (const std::size_t left = answer["nodes"].items().size() - table.rows.size(); left > 0)
            paragraph(format("and {} more; --all shows them.", left), 0, Style::faint);
        if (!answer["missing"].items().empty())
            blank_line();
        labelled_list("Missing", texts_of(answer["missing"]), Style::faint);
    });
}

const bool list_added = add_command({
    .name = "list",
    .summary = "List recent jobs and their causes.",
    .options = with_job_options(with_table_options({
        {"--limit", "COUNT", "The most jobs to list; 20 by default", "limit"},
        {"--failed", "", "Only jobs that failed or were stopped", "jobs", "failed"},
        {"--since", "PERIOD", "How far back to look, such as 12h or 7d", "since"},
    })),
    .run = list,
});

const bool nodes_added = add_command({
    .name = "nodes",
    .summary = "Find the nodes that fail more than their share. EXPECTED is a node's share of all failures; "
               "USERS is "
               "those who failed there, of those who ran there.",
    .options = with_job_options(with_table_options({
        {"--since", "PERIOD", "How far back to look; 7d by default", "since"},
        {"--prometheus", "", "Print Prometheus's text format"},
        {"-a,--all", "", "Every node, and not the first 20"},
    })),
    .run = nodes,
});

} // namespace
} // namespace swhy::tool
