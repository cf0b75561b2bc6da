// What a record says of processes: how they ended, what they used, and what they waited for.
// Every time is in seconds since the step began on the node.
#pragma once

#include "base/fields.h"

namespace swhy {

// Soft rlimits by name: "as", "data", "nofile", "nproc", "memlock" and "stack". One that is absent is
// unlimited.
using Limits = std::map<std::string, std::int64_t, std::less<>>;

struct Ending {
    Seconds at = 0;
    int code = 0;   // The exit code, if no signal ended it.
    int signal = 0; // The signal that ended it.
    bool core = false;

    bool failed() const { return code != 0 || signal != 0; }
};

Ending ending_from_status(int wait_status, Seconds at);

struct Task {
    std::uint32_t id = 0; // Within the whole step.
    std::int32_t pid = 0;
    std::string program; // The name of its process, as last seen.
    std::optional<Ending> end;
};

enum class Origin { outside, self, job, slurm, kernel };

struct Signal {
    Seconds at = 0;
    int number = 0;
    Origin origin = Origin::outside;
    std::int32_t pid = 0; // The sender's, like the next two.
    std::uint32_t uid = 0;
    std::string program;
};

struct Fault {
    std::string file;         // What was mapped at the faulting instruction.
    std::uint64_t offset = 0; // Into that file.
    std::string address;      // The memory that it touched, in hex.
    std::string function;
    std::string source; // "FILE:LINE"
};

// A process, at any depth, that the tracer saw end by a signal or with a non-zero code.
struct Death {
    std::int32_t pid = 0;
    std::int32_t parent = 0;
    std::optional<std::uint32_t> task; // The task that it is, or descends from.
    bool is_task = false;
    std::string program;
    std::string path;
    Ending end;
    bool oom = false;
    std::optional<Signal> signal; // The last one sent to it that ends a process, even if it was handled.
    std::optional<Fault> fault;
    Limits limits;
};

// A signal ended it, and none of those that pipelines and `timeout` send as a matter of course.
bool is_violent(const Death& death);
bool is_slurms_doing(const Death& death);

struct Backtrace {
    std::int32_t pid = 0;
    std::string source; // The core file, or the command that shows it.
    Strings frames;     // Innermost first.
};

struct Consumer {
    std::int32_t pid = 0;
    std::string program;
    Bytes resident = 0;
};

enum class OomScope { unknown, step, job, node };

struct OomKill {
    Seconds at = 0;
    OomScope scope = OomScope::unknown;
    std::int32_t pid = 0; // 0 where the victim is unknown.
    std::string program;
    std::optional<std::uint32_t> task;
    Bytes resident = 0;
};

struct Memory {
    int cgroup_version = 0; // 0: the step has no memory cgroup.
    Bytes allocated = 0;    // What Slurm gave the job on this node.
    Bytes job_limit = 0;    // 0: not enforced, like the next.
    Bytes step_limit = 0;
    Bytes peak = 0; // The most that samples saw, without page cache.
    std::uint32_t oom_kills = 0;
    std::vector<OomKill> kills;
    // At the first kill:
    Seconds first_kill_at = 0;
    OomScope scope = OomScope::unknown;
    Bytes tmpfs = 0;
    Bytes cache = 0;
    std::vector<Consumer> largest;
};

// Below both of these, a process only waits or polls.
inline constexpr double working_cpu_share = 0.02;
inline constexpr double working_bytes_per_second = 32 * 1024;

// Totals since the step began, but for `memory`.
struct Sample {
    Seconds at = 0;
    Seconds cpu = 0;
    Bytes io = 0;
    Bytes network = 0;
    Bytes memory = 0; // Without page cache.
    Seconds suspended = 0;

    Seconds time_to_run() const { return at - suspended; }
};

enum class Wait {
    unknown,
    running,
    child,
    pipe,
    lock,
    file_lock,
    connect,
    socket,
    filesystem,
    timer,
    events,
    input,
    stopped
};

struct ProcessState {
    std::int32_t pid = 0;
    std::int32_t parent = 0;
    std::optional<std::uint32_t> task;
    std::string program;
    Wait wait = Wait::unknown;
    std::string target; // The file or address that it waits for.
    Seconds cpu = 0;
    Seconds last_cpu = 0;  // When it last computed.
    Seconds last_data = 0; // When it last moved data.
    Bytes resident = 0;
    Bytes address_space = 0;
    std::uint32_t open_files = 0;
    bool mpi = false; // It has an MPI library mapped.
};

// Still alive when the step's last task had ended.
struct Leftover {
    std::int32_t pid = 0;
    std::string program;
    bool busy = false;
    bool signalled = false; // It had been told to end, from the tracer.

    // It would have gone on with the job's work.
    bool is_cut_short() const { return !signalled && (busy || program == "srun"); }
};

struct Activity {
    std::vector<Sample> samples;         // Thinned as the step goes on.
    Seconds seen_at = 0;                 // The last look before Slurm stopped the step, or it ended.
    std::vector<ProcessState> processes; // At that look; a bounded choice.
    std::uint32_t process_count = 0;
    std::vector<Leftover> leftovers;
};

EnumNames enum_names(Origin);
EnumNames enum_names(OomScope);
EnumNames enum_names(Wait);
void describe(Fields& field, Ending& ending);
void describe(Fields& field, Task& task);
void describe(Fields& field, Signal& signal);
void describe(Fields& field, Fault& fault);
void describe(Fields& field, Death& death);
void describe(Fields& field, Backtrace& backtrace);
void describe(Fields& field, Consumer& consumer);
void describe(Fields& field, OomKill& kill);
void describe(Fields& field, Memory& memory);
void describe(Fields& field, Sample& sample);
void describe(Fields& field, ProcessState& process);
void describe(Fields& field, Leftover& leftover);
void describe(Fields& field, Activity& activity);

} // namespace swhy
