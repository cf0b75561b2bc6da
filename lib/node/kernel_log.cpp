#include "node/kernel_log.h"

#include <cerrno>
#include <fcntl.h>
#include <unistd.h>

namespace swhy::node {
namespace {

Bytes kibibytes_after(std::string_view line, std::string_view marker)
{
    return parse_integer<Bytes>(after(line, marker, "k")).value_or(0) * kibibyte;
}

// "[  pid]  uid tgid total_vm rss ... name"; the columns between have changed over the releases.
std::optional<Consumer> parse_process_row(std::string_view line)
{
    const std::size_t close = line.find(']');
    if (!line.starts_with('[') || close == line.npos)
        return std::nullopt;
    const auto pid = parse_integer<std::int32_t>(trim(line.substr(1, close - 1)));
    const auto columns = words(line.substr(close + 1));
    const auto pages = columns.size() > 4 ? parse_integer<Bytes>(columns[3]) : std::nullopt;
    if (!pid || !pages)
        return std::nullopt;
    return Consumer{*pid, std::string(columns.back()), *pages * static_cast<Bytes>(sysconf(_SC_PAGESIZE))};
}

} // namespace

void OomReportParser::read_line(std::string_view line)
{
    constexpr std::size_t most_processes = 4096;
    if (contains(line, "invoked oom-killer"))
        report_ = {};
    else if (line.starts_with("shmem ") ||
             line.starts_with("total_shmem ")) // v1's totals come later, and win.
        report_.tmpfs = parse_integer<Bytes>(after(line, " "));
    else if (line.starts_with("file ") || line.starts_with("total_cache "))
        report_.files = parse_integer<Bytes>(after(line, " "));
    else if (line.starts_with("oom-kill:")) {
        const std::string_view limited = after(line, "oom_memcg=", ",");
        report_.victim_cgroup = after(line, "task_memcg=", ",");
        report_.scope = !contains(line, "CONSTRAINT_MEMCG")                                ? OomScope::node
                        : contains(limited, "/step_")                                      ? OomScope::step
                        : contains(report_.victim_cgroup, std::string(limited) + "/step_") ? OomScope::job
                                                                                           : OomScope::node;
    }
    else if (const auto process = parse_process_row(line);
             process && report_.processes.size() < most_processes)
        report_.processes.push_back(*process);
}

std::optional<OomReport> OomReportParser::feed(std::string_view entry)
{
    // "PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;TEXT". Priorities from 8 on are written by programs.
    const auto header = split(entry.substr(0, entry.find(';')), ',');
    if (header.size() < 3 || parse_integer<int>(header[0]).value_or(8) >= 8)
        return std::nullopt;
    std::string_view text = after(entry, ";");

    if (const std::string_view pid = after(text, "Killed process ", " "); !pid.empty()) {
        const std::size_t open = text.find(" (", text.find("Killed process ")) + 2;
        OomReport report = std::exchange(report_, {});
        report.at = static_cast<Seconds>(parse_integer<std::uint64_t>(header[2]).value_or(0)) / 1e6;
        report.victim = {parse_integer<std::int32_t>(pid).value_or(0),
                         std::string(text.substr(open, text.rfind(") total-vm") - open)),
                         kibibytes_after(text, "anon-rss:") + kibibytes_after(text, "shmem-rss:")};
        if (report.scope == OomScope::unknown && text.starts_with("Out of memory"))
            report.scope = OomScope::node;
        return report;
    }
    // The cgroup's statistics may come as one entry, with its line ends escaped.
    constexpr std::string_view line_end = "\\x0a";
    for (std::size_t end; (end = text.find(line_end)) != text.npos; text.remove_prefix(end + line_end.size()))
        read_line(text.substr(0, end));
    read_line(text);
    return std::nullopt;
}

void keep_recent(std::vector<OomReport>& reports, Seconds span)
{
    const Seconds oldest = reports.empty() ? 0 : reports.back().at - span;
    std::erase_if(reports, [&](const OomReport& report) { return report.at < oldest; });
}

std::vector<OomReport> KernelLog::read_oom_reports()
{
    constexpr int most_entries = 1'000'000;
    if (!log_)
        log_ = open_file("/dev/kmsg", O_RDONLY | O_NONBLOCK).value_or({});
    std::vector<OomReport> reports;
    char entry[8192];
    for (int count = 0; log_ && count < most_entries; ++count) {
        const ssize_t size = read(log_.get(), entry, sizeof entry);
        if (size < 0 &&
            errno == EPIPE) // Overwritten before it was read; the next read goes on after the gap.
            continue;
        if (size <= 0)
            break;
        if (auto report = parser_.feed({entry, static_cast<std::size_t>(size)}))
            reports.push_back(std::move(*report));
    }
    return reports;
}

} // namespace swhy::node
