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

// Keeps those of the last `span` seconds. The newest stands for now, since the log has a clock of its own.
void keep_recent(std::vector<OomReport>& reports, Seconds span);

class KernelLog {
public:
    // Those since the last call, of any process on the node. The first call gives all that the kernel still
    // has.
    std::vector<OomReport> read_oom_reports();

private:
    Fd log_;
    OomReportParser parser_;
};

} // namespace swhy::node
