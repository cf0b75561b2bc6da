#include "base/format.h"
#include "base/hostlist.h"
#include "tools/screen.h"

namespace swhy::tool {
namespace {

std::string outcome(const Value& reach)
{
    const std::int64_t tried = reach["tried"].integer().value_or(0);
    const std::int64_t failed = reach["failed"].integer().value_or(0);
    if (tried == 0)
        return "-";
    return failed == 0 ? "works" : failed == tried ? "fails" : format("{} of {} fail", failed, tried);
}

void print_networks(const Call& call, const Value& report, const std::string& submit_host)
{
    Table table{{{"NETWORK"},
                 {"NODE<>NODE"},
                 {"NODE>SUBMIT"},
                 {"SUBMIT>NODE"},
                 {.name = "INTERFACES", .wraps = true}}};
    table.indent = 2;
    for (const Value& network : report["networks"].items()) {
        Strings interfaces = texts_of(network["interfaces"]);
        if (!network["absent"].text().empty())
            interfaces.push_back("none on " + network["absent"].text());
        table.rows.push_back({join(texts_of(network["subnets"]), ","), outcome(network["between_nodes"]),
                              outcome(network["to_submit_host"]), outcome(network["from_submit_host"]), ""});
        for (const std::string& interface : interfaces) {
            if (!table.rows.back().back().empty())
                table.rows.push_back({"", "", "", "", ""});
            table.rows.back().back() = interface;
        }
    }
    if (table.rows.empty())
        paragraph(format("Neither {} nor the nodes have a network to try.", submit_host));
    else
        table.print(call);
}

void print_runtimes(const Value& hosts)
{
    std::map<std::string, std::map<std::string, Strings>> versions;
    for (const Value& host : hosts.items())
        for (const Value& runtime : host["runtime"]["runtimes"].items())
            versions[runtime["name"].text()][runtime["version"].text()].push_back(host["name"].text());
    Strings lines;
    for (const auto& [name, holders] : versions) {
        Strings parts;
        for (const auto& [version, names] : holders)
            parts.push_back(
                format("{} on {}", version.empty() ? "of unknown version" : version, fold_hosts(names)));
        lines.push_back(format("{} {}", name, join(parts, "; ")));
    }
    if (!lines.empty())
        blank_line();
    labelled_list("Found", lines);
}

// Where the program cannot start, a finding says so.
void print_program(const std::string& program, const Value::Array& hosts)
{
    Strings passed;
    Strings unchecked;
    for (std::size_t node = 1; node < hosts.size(); ++node)
        if (const Value& runtime = hosts[node]["runtime"]; runtime["obstacle"].is_null())
            (runtime["program"].text().empty() ? unchecked : passed).push_back(hosts[node]["name"].text());
    Strings lines;
    if (!passed.empty())
        lines.push_back(
            format("{} can start on {}. Only the program was checked, not its arguments, and it was not run.",
                   program, fold_hosts(passed)));
    if (!unchecked.empty())
        lines.push_back(format("{} could not be checked on {}.", program, fold_hosts(unchecked)));
    if (!lines.empty())
        blank_line();
    labelled_list("Start", lines);
}

void present(const Call& call, const Value& report)
{
    const auto& hosts = report["hosts"].items();
    if (hosts.empty())
        return;
    const std::string& submit_host = hosts[0]["name"].text();
    Strings nodes;
    for (std::size_t node = 1; node < hosts.size(); ++node)
        nodes.push_back(hosts[node]["name"].text());
    const auto& findings = report["findings"].items();
    headline(format("Job {}: checked {} from {}", report["job"].text(), fold_hosts(nodes), submit_host),
             findings.empty() ? "no findings" : format_count(findings.size(), "finding"),
             findings.empty() ? Style::green : Style::red);
    blank_line();
    print_networks(call, report, submit_host);
    print_runtimes(report["hosts"]);
    if (!call.command.empty())
        print_program(call.command[0], hosts);

    for (const Value& finding : findings) {
        blank_line();
        labelled("Fault", finding["summary"].text(), Style::red);
        labelled_list("", texts_of(finding["evidence"]));
        labelled_list("Try", texts_of(finding["advice"]));
    }
    Strings uses;
    if (!report["netif"].text().empty())
        uses.push_back(format("--netif={} for jobs", report["netif"].text()));
    if (!report["driver_address"].text().empty())
        uses.push_back(format("{} for a driver on {} (swhy addr {})", report["driver_address"].text(),
                              submit_host, report["driver_netif"].text()));
    if (!uses.empty())
        blank_line();
    labelled_list("Use", uses, Style::green);
    if (const std::string& mode = report["mode"].text();
        (mode == "record" || mode == "off") && !report["netif"].text().empty())
        labelled("Note",
                 format("--netif has no effect until the admins change swhy's mode in this partition from "
                        "\"{}\" to \"on\".",
                        mode),
                 Style::yellow);
}

int check(const Call& call)
{
    return finish(call,
                  swhy_check(call.context, c_strings(call.arguments).data(), c_strings(call.command).data()),
                  [&](const Value& report) { present(call, report); });
}

const bool added = add_command(
    {.name = "check",
     .arguments = "[SRUN-OPTIONS] [-- COMMAND]",
     .summary =
         "A dry run on real nodes. It tries TCP on every network, between nodes and with this host, compares "
         "runtimes, and tests whether COMMAND could start, without running it. Exits 1 on a finding.",
     .passes_through = true,
     .run = check});

} // namespace
} // namespace swhy::tool
