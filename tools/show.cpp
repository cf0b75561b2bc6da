// swhy show: the recorded facts.
#include "base/format.h"
#include "base/hostlist.h"
#include "runtime/quote.h"
#include "tools/explain.h"
#include "tools/screen.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace swhy::tool {
namespace {

constexpr std::size_t most_rows = 24;

double number(const Value& value)
{
    return std::max(value.number().value_or(0), 0.0);
}

Bytes bytes(const Value& value)
{
    return static_cast<Bytes>(std::min(number(value), 1e18));
}

std::string size_or_dash(Bytes size)
{
    return size > 0 ? format_size(size) : "-";
}

void section(std::string_view title)
{
    blank_line();
    paragraph(title, 0, Style::bold);
}

std::string padded(const std::string& text, std::size_t width)
{
    std::string shown = printable(text);
    for (std::size_t limit = shown.size(); width_of(shown) > width;)
        shown = clip(printable(text), --limit);
    return shown + std::string(width - width_of(shown), ' ');
}

// The column, of `width`, in which `part` of `whole` lies.
std::size_t scale(double part, double whole, std::size_t width)
{
    return whole <= 0
               ? 0
               : std::min(static_cast<std::size_t>(std::min(part / whole, 1.0) * static_cast<double>(width)),
                          width - 1);
}

std::string axis(Seconds length, std::size_t width)
{
    const std::string end = format_duration(length);
    return format("0{:>{}}", end, std::max(width - 1, end.size()));
}

// Keeps the troubled rows and the first of the rest, in their order.
std::vector<const Value*> choose(const Value& list, bool all,
                                 const std::function<bool(const Value&)>& is_troubled)
{
    std::vector<const Value*> chosen;
    for (const Value& item : list.items())
        chosen.push_back(&item);
    std::stable_partition(chosen.begin(), chosen.end(),
                          [&](const Value* item) { return is_troubled(*item); });
    chosen.resize(all ? chosen.size() : std::min(chosen.size(), most_rows));
    std::sort(chosen.begin(), chosen.end());
    return chosen;
}

void say_left_out(std::size_t shown, const Value& list)
{
    if (shown < list.items().size())
        paragraph(format("and {} more; --all shows them.", list.items().size() - shown), 2, Style::faint);
}

void print_timeline(const Value& answer, bool all)
{
    const Value& steps = answer["steps"];
    if (steps.items().empty())
        return;
    Seconds length = 0;
    for (const Value& step : steps.items())
        length = std::max(length, number(step["start"]) + number(step["elapsed"]));
    constexpr std::size_t label_width = 20;
    const std::size_t width = screen_width() - label_width - 13;
    section("Timeline");
    const auto chosen = choose(steps, all, [](const Value& step) { return step["outcome"].text() != "ok"; });
    for (const Value* step : chosen) {
        const std::string& outcome = (*step)["outcome"].text();
        const std::size_t first = scale(number((*step)["start"]), length, width);
        const std::size_t last = scale(number((*step)["start"]) + number((*step)["elapsed"]), length, width);
        const bool fine = outcome == "ok" || outcome == "running";
        const std::string bar = std::string(last - first, '=') + (outcome == "ok" ? '|' : fine ? '>' : 'x');
        print_line(
            format("  {} {}{}{} {}",
                   padded(format("{:<5} {}", (*step)["step"].text(), (*step)["program"].text()), label_width),
                   std::string(first, ' '), styled(bar, fine ? Style::plain : Style::red),
                   std::string(width - 1 - last, ' '), printable(outcome)));
    }
    print_line(std::string(label_width + 3, ' ') + styled(axis(length, width), Style::faint));
    say_left_out(chosen.size(), steps);
}

void print_events(const Value& events, bool all)
{
    if (events.items().empty())
        return;
    Table table{.columns = {{"AT", true}, {"STEP"}, {"NODES", false, true}, {"WHAT", false, true}},
                .indent = 2};
    for (const Value* event : choose(events, all, [](const Value& /*event*/) { return true; }))
        table.rows.push_back({format_duration(number((*event)["at"])), (*event)["step"].text(),
                              (*event)["nodes"].text(), (*event)["what"].text()});
    section("Events");
    table.print({});
    say_left_out(table.rows.size(), events);
}

Bytes limit_of(const Value& record)
{
    const Value& memory = record["memory"];
    Bytes limit = 0;
    for (const char* name : {"job_limit", "step_limit"})
        if (const Bytes size = bytes(memory[name]); size > 0 && (limit == 0 || size < limit))
            limit = size;
    return limit > 0 ? limit : bytes(memory["allocated"]);
}

// Of the step and node that came nearest to its limit.
void print_memory(const Value& records)
{
    const auto pressure = [](const Value& record) {
        return std::pair(number(record["memory"]["oom_kills"]) > 0,
                         number(record["memory"]["peak"]) /
                             static_cast<double>(std::max<Bytes>(limit_of(record), 1)));
    };
    const Value& record =
        *std::max_element(records.items().begin(), records.items().end(),
                          [&](const Value& a, const Value& b) { return pressure(a) < pressure(b); });
    const auto& samples = record["activity"]["samples"].items();
    const auto& kills = record["memory"]["kills"].items();
    const Bytes limit = limit_of(record);
    const bool enforced = bytes(record["memory"]["job_limit"]) + bytes(record["memory"]["step_limit"]) > 0;
    const Bytes top = std::max(limit, bytes(record["memory"]["peak"]));
    if ((samples.empty() && kills.empty()) || top == 0)
        return;

    constexpr std::size_t height = 6;
    constexpr std::size_t margin = 9;
    const std::size_t width = screen_width() - margin - 10;
    const Seconds length = number(record["elapsed"]);
    // Between samples the last one stands; within a column, the highest.
    std::vector<std::optional<double>> sampled(width);
    for (const Value& sample : samples) {
        auto& column = sampled[scale(number(sample["at"]), length, width)];
        column = std::max(column.value_or(0), number(sample["memory"]));
    }
    Strings rows(height + 1, std::string(width, ' '));
    const auto level_of = [&](double size) {
        return std::min(
            static_cast<std::size_t>(std::lround(std::min(size / static_cast<double>(top), 1.0) * height)),
            height);
    };
    const std::size_t limit_level = level_of(static_cast<double>(limit));
    if (limit > 0)
        rows[limit_level].assign(width, '-');
    rows[0].assign(width, '_');
    double held = 0;
    for (std::size_t column = 0; column < width; ++column) {
        held = sampled[column].value_or(held);
        for (std::size_t level = 0; held > 0 && level <= level_of(held); ++level)
            rows[level][column] = '#';
    }
    for (const Value& kill : kills)
        rows[limit > 0 && kill["scope"].text() != "node" ? limit_level : height]
            [scale(number(kill["at"]), length, width)] = 'X';

    section(format("Memory of step {} on {}, without page cache", record["key"]["step"].text(),
                   record["key"]["node"].text()));
    for (std::size_t level = height + 1; level-- > 0;) {
        const bool at_limit = limit > 0 && level == limit_level;
        const std::string label = at_limit          ? format_size(limit)
                                  : level == height ? format_size(top)
                                  : level == 0      ? "0"
                                                    : "";
        print_line(format("  {:>{}} |{}{}", label, margin, rows[level],
                          at_limit ? styled(enforced ? " limit" : " asked", Style::red) : ""));
    }
    print_line(std::string(margin + 4, ' ') + styled(axis(length, width), Style::faint));
    if (!kills.empty())
        paragraph("X: the kernel killed a process. Samples can miss a fast rise.", margin + 4, Style::faint);
}

// "3 ok, 1 SIGSEGV"
std::string task_summary(const Value& record)
{
    std::map<std::string, std::size_t> counts;
    for (const Value& task : record["tasks"].items()) {
        const Value& end = task["end"];
        const int signal = static_cast<int>(std::min(number(end["signal"]), 1000.0));
        ++counts[end.is_null() ? (record["phase"].text() == "running" ? "running" : "unseen")
                 : signal != 0 ? signal_name(signal)
                 : end["code"].integer().value_or(0) != 0 ? "exit " + plain(end["code"])
                                                          : "ok"];
    }
    Strings parts;
    for (const auto& [how, count] : counts)
        parts.push_back(record["tasks"].items().size() == 1 ? how : format("{} {}", count, how));
    return parts.empty() ? "-" : join(parts, ", ");
}

bool is_troubled(const Value& record)
{
    const auto& tasks = record["tasks"].items();
    return number(record["memory"]["oom_kills"]) > 0 || record["phase"].text() == "lost" ||
           std::any_of(tasks.begin(), tasks.end(), [](const Value& task) {
               return number(task["end"]["code"]) + number(task["end"]["signal"]) > 0;
           });
}

std::string command_of(const Value& record)
{
    return runtime::quote_command(texts_of(record["command"]));
}

Table record_table()
{
    return {.columns = {{"STEP"},
                        {"NODE"},
                        {"PHASE"},
                        {"TIME", true},
                        {"CPU", true},
                        {"PEAK", true},
                        {"LIMIT", true},
                        {"TASKS", false, true},
                        {.name = "OOM", .right = true, .extra = true},
                        {.name = "TRACED", .extra = true},
                        {.name = "KERNEL", .extra = true},
                        {.name = "COMMAND", .wraps = true, .extra = true}}};
}

void print_records(const Call& call, const Value& records, bool table_only)
{
    Table table = record_table();
    for (const Value* item : choose(records, table_only || call.has("all"), is_troubled)) {
        const Value& record = *item;
        const auto& samples = record["activity"]["samples"].items();
        table.rows.push_back({record["key"]["step"].text(), record["key"]["node"].text(),
                              record["phase"].text(), format_duration(number(record["elapsed"])),
                              samples.empty() ? "-" : format_duration(number(samples.back()["cpu"])),
                              size_or_dash(bytes(record["memory"]["peak"])), size_or_dash(limit_of(record)),
                              task_summary(record), plain(record["memory"]["oom_kills"]),
                              record["traced"].flag() == true ? "yes" : "no", record["kernel"].text(),
                              command_of(record)});
    }
    table.indent = table_only ? 0 : 2;
    table.print(call);
    say_left_out(table.rows.size(), records);
}

// One line for all the nodes that say the same.
void print_fact(const Value& records, std::string_view label,
                const std::function<Strings(const Value&)>& read)
{
    constexpr std::size_t most_lines = 8;
    Strings everywhere;
    Strings order;
    std::map<std::string, Strings> nodes;
    for (const Value& record : records.items()) {
        everywhere.push_back(record["key"]["node"].text());
        for (const std::string& text : read(record)) {
            if (!text.empty() && !nodes.contains(text))
                order.push_back(text);
            nodes[text].push_back(everywhere.back());
        }
    }
    const std::string all = fold_hosts(everywhere);
    Strings lines;
    for (const std::string& text : order)
        if (lines.size() < most_lines) {
            const std::string where = fold_hosts(nodes[text]);
            lines.push_back(clip(text, 400) + (where == all ? "" : format(" ({})", where)));
        }
    if (order.size() > lines.size())
        lines.push_back(format("and {} more; see --json.", order.size() - lines.size()));
    labelled_list(format("{:<9}", label), lines, Style::plain);
}

Strings versions(const Value& list)
{
    Strings texts;
    for (const Value& runtime : list.items())
        texts.push_back(
            format("{} {}, {}", runtime["name"].text(), runtime["version"].text(), runtime["path"].text()));
    return texts;
}

void print_facts(const Value& answer, bool all)
{
    const Value& records = answer["records"];
    const Value& first = records.items()[0];
    const Value& submission = first["submission"];
    section("Facts");
    labelled("Job      ",
             format("{}'s, in partition {}, on {}; began {}", answer["user"].text(),
                    first["partition"].text(), first["job_nodes"].text(),
                    date_and_time(first["key"]["started"].integer().value_or(0))),
             Style::plain);
    if (const std::string& host = submission["host"].text(); !host.empty())
        labelled("From     ",
                 submission["driver"].text().empty() ? host
                                                     : format("{} on {}", submission["driver"].text(), host),
                 Style::plain);
    const auto is_script = [](const Value& record) { return record["key"]["step"].text() == "batch"; };
    print_fact(records, std::ranges::any_of(records.items(), is_script) ? "Steps ran" : "Command",
               [&](const Value& record) { return Strings{is_script(record) ? "" : command_of(record)}; });
    print_fact(records, "Folder", [](const Value& record) { return Strings{record["work_dir"].text()}; });
    print_fact(records, "Output", [](const Value& record) {
        return Strings{record["output"].text(), record["error_output"].text()};
    });
    print_fact(records, "Runtimes",
               [](const Value& record) { return versions(record["runtime"]["runtimes"]); });
    print_fact(records, "Network", [](const Value& record) {
        const Value& pinning = record["network"]["pinning"];
        const std::string& interface = pinning["interface"].text();
        return Strings{pinning.is_null() ? ""
                                         : format("--netif={}: {}", pinning["spec"].text(),
                                                  interface.empty() ? "no match"
                                                                    : format("{} in {}", interface,
                                                                             pinning["cidr"].text()))};
    });
    if (!all)
        return;
    for (const char* name : {"limits", "variables"}) {
        Strings settings;
        for (const Value::Member& member : first[name].members())
            settings.push_back(format("{}={}", member.name, plain(member.value)));
        labelled_list(name[0] == 'l' ? "Limits   " : "Variables", settings, Style::plain);
    }
}

int show(const Call& call)
{
    if (!record_table().accepts(call))
        return SWHY_BAD_CALL;
    const char* job = call.arguments.empty() ? nullptr : call.arguments[0].c_str();
    return finish(call, swhy_show(call.context, job), [&](const Value& answer) {
        const Value& records = answer["records"];
        if (call.has("output") || call.has("noheadings"))
            return print_records(call, records, true);
        headline(format("{}: {}", job_title(answer), answer["cause"]["summary"].text()),
                 answer["state"].text());
        print_timeline(answer, call.has("all"));
        print_events(answer["events"], call.has("all"));
        if (!records.items().empty()) {
            print_memory(records);
            section("Records");
            print_records(call, records, false);
            print_facts(answer, call.has("all"));
        }
        if (records.items().empty() || !answer["earlier_attempts"].items().empty())
            blank_line();
        if (records.items().empty())
            paragraph("There are no records to show.");
        print_footnotes(answer);
    });
}

const bool added = add_command({
    .name = "show",
    .arguments = "[JOB]",
    .summary = "Show the recorded facts, per step and node. With --output or --noheadings, only the table of "
               "records.",
    .most = 1,
    .options =
        with_job_options(with_table_options({{"-a,--all", "", "Every row, and the limits and variables"}})),
    .run = show,
});

} // namespace
} // namespace swhy::tool
