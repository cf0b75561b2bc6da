// swhy bundle, swhy doctor and swhy prune.
#include "base/format.h"
#include "tools/screen.h"

#include <algorithm>

namespace swhy::tool {
namespace {

std::size_t count_of(const Value& value)
{
    return value.integer().value_or(0);
}

std::string file_size(const Value& value)
{
    const Bytes size = count_of(value);
    return size < mebibyte ? format("{} KiB", (size + kibibyte - 1) / kibibyte) : format_size(size);
}

int bundle(const Call& call)
{
    const std::string path = lookup(call.options, "file");
    swhy_answer* made = swhy_bundle(call.context, call.arguments[0].c_str(),
                                    call.has("dry-run") ? nullptr : path.c_str(), !call.has("no-logs"));
    return finish(call, made, [&](const Value& answer) {
        headline(answer["archive"].is_null()
                     ? format("The archive of job {} would hold:", answer["job"].text())
                     : format("Wrote {}, which holds:", answer["archive"].text()));
        blank_line();
        Table table{.columns = {{"FILE"}, {"SIZE", true}, {"WHAT", false, true}}, .indent = 2};
        for (const Value& file : answer["files"].items())
            table.rows.push_back({file["name"].text(), file_size(file["bytes"]), file["about"].text()});
        table.print({});
        blank_line();
        const std::size_t removed = count_of(answer["secrets_removed"]);
        paragraph(
            format(
                "It holds neither the job's script nor its environment. {} like a password or a token{}.{}",
                removed == 0 ? "Nothing looked" : format_count(removed, "text") + " looked",
                removed == 0   ? ""
                : removed == 1 ? ", and was removed"
                               : ", and were removed",
                call.has("no-logs")
                    ? ""
                    : " A log can hold anything, so read it before you send it, or pass --no-logs."),
            0);
    });
}

int doctor(const Call& call)
{
    return finish(call, swhy_doctor(call.context), [](const Value& answer) {
        const bool sound = answer["sound"].flag() == true;
        const auto& checks = answer["checks"].items();
        const auto warnings = std::count_if(checks.begin(), checks.end(), [](const Value& check) {
            return check["status"].text() == "warning";
        });
        headline(format("swhy {} on {}: {}", answer["version"].text(), answer["host"].text(),
                        !sound          ? "something needs mending"
                        : warnings == 0 ? "no fault found"
                                        : "no fault, but " + format_count(warnings, "warning")));
        blank_line();
        for (const Value& check : answer["checks"].items()) {
            const std::string& status = check["status"].text();
            const Style style = status == "ok"        ? Style::green
                                : status == "fault"   ? Style::red
                                : status == "warning" ? Style::yellow
                                                      : Style::faint;
            labelled(format("{:<8}{:<11}", status, check["check"].text()), check["detail"].text(), style);
            if (!check["fix"].is_null())
                labelled(format("{:<19}", ""), "Fix: " + check["fix"].text());
        }
    });
}

int prune(const Call& call)
{
    return finish(call, swhy_prune(call.context, call.has("dry-run")), [&](const Value& answer) {
        const std::string before = date_and_time(answer["before"].integer().value_or(0));
        if (before.empty())
            paragraph("Records are kept for ever.", 0);
        else if (count_of(answer["files"]) == 0 && answer["problems"].items().empty())
            paragraph(format("Found no job whose records are from before {}.", before), 0);
        else
            paragraph(format("{} {} ({}) of {} from before {}.",
                             call.has("dry-run") ? "Would remove" : "Removed",
                             format_count(count_of(answer["files"]), "record"), file_size(answer["bytes"]),
                             format_count(count_of(answer["jobs"]), "job"), before),
                      0);
        for (const std::string& problem : texts_of(answer["problems"]))
            complain(printable(problem));
        for (const std::string& barrier : texts_of(answer["missing"]))
            complain("left alone: " + printable(barrier));
    });
}

const bool bundle_added = add_command({
    .name = "bundle",
    .arguments = "JOB",
    .summary = "Pack one archive for a support ticket.",
    .fewest = 1,
    .most = 1,
    .options = with_job_options({
        {"-o,--file", "FILE", "Where to write; swhy-JOB.tar.gz by default"},
        {"--no-logs", "", "Leave the ends of the job's logs out"},
        {"--dry-run", "", "Only say what it would hold"},
    }),
    .run = bundle,
});

const bool doctor_added = add_command({
    .name = "doctor",
    .summary = "Check the installation, and say how to mend it. Exits with 1 on a fault.",
    .run = doctor,
});

const bool prune_added = add_command({
    .name = "prune",
    .summary = "Remove old records. Run by root, it removes every user's; else your own.",
    .options = {{"--older-than", "PERIOD", "Such as 30d; keep_days of swhy.toml by default", "since"},
                {"--dry-run", "", "Only say what would go"},
                {"-u,--user", "USER", "Only this user's, for root", "user"}},
    .run = prune,
});

} // namespace
} // namespace swhy::tool
