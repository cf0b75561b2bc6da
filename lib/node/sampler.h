// Looks at a step's processes now and then: what they use, and what the idle ones wait for.
#pragma once

#include "node/cgroup.h"
#include "node/procfs.h"
#include "record/record.h"

#include <functional>

namespace swhy::node {

class Sampler {
public:
    using PathTest = std::function<bool(std::string_view)>;

    Sampler(pid_t stepd, PathTest is_runtime, PathTest is_telling_library);

    // Adds a Sample, and renews the record's processes and pending connections.
    void sample(const StepCgroup& cgroup, Seconds now, Record& record);
    // Notes the programs and libraries of a few processes, the youngest most often.
    void scan_programs(const StepCgroup& cgroup, Seconds now, Record& record);
    // When the youngest living process with a program of this name was first seen.
    std::optional<Seconds> newest_start_of(std::string_view program) const;
    // Watches for a tenth of a second what the tasks left behind, if anything.
    std::vector<Leftover> leftovers(const StepCgroup& cgroup, const Record& record,
                                    const std::function<bool(pid_t)>& was_signalled) const;

private:
    struct Tracked {
        Seconds first_seen = 0;
        Seconds next_scan = 0;
        std::string program;
        Seconds cpu = 0;
        Bytes io = 0;
        Seconds last_cpu = 0;
        Seconds last_data = 0;
        Wait wait = Wait::unknown; // The last, other than a stop.
    };
    struct Look {
        Seconds at = 0;
        std::vector<ProcessState> processes;
    };
    struct Seen {
        ProcessState state;
        Descriptors descriptors;
        std::uint64_t awaited_socket = 0;
    };

    std::vector<pid_t> list_processes(const StepCgroup& cgroup, const Record& record) const;
    void track(const std::vector<pid_t>& pids, Seconds now);
    void scan(pid_t pid, Tracked& tracked, Seconds now, Record& record);
    std::optional<Seen> look_at(pid_t pid, Tracked& tracked, Seconds interval, Sample& sample) const;
    void note_suspension(Seconds now, Activity& activity);
    void read_sockets(std::vector<Seen>& processes, Seconds interval, Sample& sample, Record& record);

    pid_t stepd_;
    PathTest is_runtime_;
    PathTest is_telling_library_;
    std::map<pid_t, Tracked> tracked_;
    std::map<std::uint64_t, Bytes> socket_bytes_;
    Strings mpi_programs_;
    Sample last_;
    std::optional<Look> before_stop_; // While a process is stopped: the last look at which none was.
};

// Keeps a series within its bound: old samples grow sparse, and the recent stay dense.
void thin_samples(std::vector<Sample>& samples);

} // namespace swhy::node
