// The kernel's own reports of OOM kills, which name the victim and the limit.
#pragma once

#include "base/file.h"
#include "record/activity.h"

namespace swhy::node {

struct OomReport {
    Seconds at = 0; // Near enough to the monotonic clock to order reports, but not the same.
    Consumer victim;
    // The kernel prints the rest only ten times in five seconds.
    std::string victim_cgroup;
    OomScope scope = OomScope::unknown;
    std::optional<Bytes> tmpfs;
    std::optional<Bytes> files; // With tmpfs.
    std::vector<Consumer> processes;
};

class OomReportParser {
public:
    // Takes one entry of /dev/kmsg, and gives a report when that entry completes one.
    std::optional<OomReport> feed(std::string_view entry);

private:
    void read_line(std::string_view line);

    OomReport report_;
};

class KernelLog {
public:
    // Starts at the log's present end.
    KernelLog();
    // Those since the last call, of any process on the node.
    std::vector<OomReport> read_oom_reports();

private:
    Fd log_;
    OomReportParser parser_;
};

} // namespace swhy::node
