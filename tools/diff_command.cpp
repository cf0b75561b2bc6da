#include "base/format.h"
#include "tools/screen.h"

namespace swhy::tool {
namespace {

std::string side(const Value& change, std::string_view which)
{
    if (!change[which].is_null())
        return change[which].text();
    const std::string& topic = change["topic"].text();
    return topic == "runtime" || topic == "package" ? "(not seen)" : "(none)";
}

void present(const Call& call, Table& table, const Value& answer)
{
    const Value::Array& changes = answer["differences"].items();
    const std::string jobs =
        format("Jobs {} (good) and {} (bad)", answer["good"].text(), answer["bad"].text());
    Strings notes;
    for (const Value& change : changes) {
        table.rows.push_back(
            {change["topic"].text(), change["name"].text(), side(change, "good"), side(change, "bad")});
        if (!change["note"].text().empty())
            notes.push_back(format("{}: {}.", change["name"].text(), change["note"].text()));
    }
    if (call.has("noheadings"))
        return table.print(call);

    if (changes.empty())
        headline(jobs + ": nothing that was recorded differs");
    else {
        headline(format("{}: {}, the likeliest first", jobs, format_count(changes.size(), "difference")));
        blank_line();
        table.indent = 2;
        table.print(call);
    }
    const Strings missing = texts_of(answer["missing"]);
    if (!notes.empty() || !missing.empty())
        blank_line();
    labelled_list("Look", notes);
    labelled_list("Gaps", missing);
}

int diff(const Call& call)
{
    Table table{.columns = {{.name = "TOPIC"},
                            {.name = "NAME"},
                            {.name = "GOOD", .wraps = true},
                            {.name = "BAD", .wraps = true}}};
    if (!table.accepts(call))
        return SWHY_BAD_CALL;
    return finish(call, swhy_diff(call.context, call.arguments[0].c_str(), call.arguments[1].c_str()),
                  [&](const Value& answer) { present(call, table, answer); });
}

const bool added = add_command({.name = "diff",
                                .arguments = "GOOD BAD",
                                .summary = "What differed between a good run and a bad one. It compares "
                                           "runtimes, packages, modules, variables, limits and nodes.",
                                .fewest = 2,
                                .most = 2,
                                .options = with_job_options(with_table_options()),
                                .run = diff});

} // namespace
} // namespace swhy::tool
