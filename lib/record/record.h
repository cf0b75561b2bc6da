// The facts of one step on one node. docs/record-format.md is the reference.
#pragma once

#include "record/activity.h"
#include "record/kind.h"
#include "record/network.h"
#include "record/runtime.h"

namespace swhy {

inline constexpr int record_format = 1;
inline constexpr Bytes largest_record = 4 * mebibyte;

// Says which record this is. A later version of a running step's record has the same key.
struct RecordKey {
    std::uint32_t owner = 0;
    std::string cluster;
    // Slurm's raw id: each array task and each part of a heterogeneous job has its own.
    std::uint32_t job = 0;
    std::optional<std::uint32_t> array_job;
    std::optional<std::uint32_t> array_task;
    std::optional<std::uint32_t> het_job;
    std::optional<std::uint32_t> het_offset;
    std::uint32_t restart = 0;
    std::string step; // "batch", "interactive" or a number.
    std::string node;
    UnixMillis started = 0; // By the node's clock.
};

// A job array as it was submitted. Its indexes need not be evenly spaced, whatever `step` says.
struct ArrayShape {
    std::uint32_t count = 0;
    std::uint32_t first = 0;
    std::uint32_t last = 0;
    std::uint32_t step = 0;
};

// What the submit host was like. Steps inherit it from their job.
struct Submission {
    // By the submit host's clock; the same in all records of a job, so it tells reused job ids apart.
    // 0 where the job's own submission did not reach the step.
    UnixMillis at = 0;
    std::string host;
    std::string driver; // The nearest ancestor of sbatch or srun that is no shell, such as "R".
    std::int32_t driver_pid = 0;
    std::vector<Interface> interfaces;
    std::vector<RuntimeVersion> runtimes;
    Strings cpu_features; // Carried to the nodes, and left out of records.
};

// What the srun of this step knew.
struct Launch {
    UnixMillis at = 0; // By the clock of `host`.
    std::string host;
    std::int32_t pid = 0;
    std::string parent_step;           // The step that srun itself ran in.
    std::optional<Seconds> waited;     // Within a job, for Slurm to grant the step; absent if under a second.
    std::optional<std::uint32_t> wait; // --wait
    std::optional<Seconds> time_limit; // --time
    bool kill_on_bad_exit = false;
    bool relayed = false; // srun or the batch step prints the nodes' warnings.
    std::string mpi;      // --mpi, as given or defaulted.
    std::string output;   // --output, as given, like the next.
    std::string error_output;
    std::vector<RuntimeVersion> runtimes; // What the step's command is on `host`.
};

// Something that swhy told the user at launch: a warning, or why it refused the step.
struct Notice {
    Kind kind = Kind::unknown;
    std::string message; // Without the node's name, so that nodes which say the same fold into one line.
    std::string advice;
    Seconds at = 0;
    bool printed = false; // The node itself wrote it to the task's standard error.
};

// slurmctld's view of the job, asked once after Slurm had signalled the step.
struct ControllerView {
    Seconds at = 0;
    std::string state;
    std::string reason;
    std::string failed_node;
    std::uint32_t restarts = 0;
    std::optional<Seconds> time_limit;
    bool preempted = false;
};

// A filesystem that the step wrote to, and that had no room left when the step failed.
struct FullDisk {
    std::string path;
    std::string what; // "space", "inodes" or "quota"
};

enum class Phase {
    running,
    ended,
    unstarted, // slurmstepd gave up before it started any task.
    lost,      // slurmstepd died, or the node restarted.
};

struct Record {
    int format = record_format;
    std::string writer; // swhy's release.
    RecordKey key;
    Phase phase = Phase::running;
    Seconds elapsed = 0; // When the step ended, or this was written.

    std::string job_name;
    std::string partition;
    std::string job_nodes; // Hostlists, like the next.
    std::string step_nodes;
    std::uint32_t node_index = 0;
    std::uint32_t node_count = 1;
    std::uint32_t task_count = 1; // In the whole step.
    std::uint32_t cpus = 0;       // The job's, on this node.
    std::string kernel;
    std::string slurm_version;

    Strings command;
    std::string work_dir;
    std::string output; // Where this node's first task writes, if that is a file; like the next.
    std::string error_output;
    std::string output_problem;      // Why the output file could not be made.
    std::string input;               // sbatch's --input, known only where the script never started.
    std::string input_problem;       // Why that could not be read.
    StringMap variables;             // From the allow-list.
    Limits limits;                   // As the submitter had them.
    std::optional<ArrayShape> array; // In an array task's batch step.
    std::optional<Submission> submission;
    std::optional<Launch> launch;

    std::optional<Notice> refusal;
    std::vector<Notice> warnings;
    NetworkFacts network;
    RuntimeFacts runtime;

    std::vector<Task> tasks;
    std::vector<Death> deaths;
    std::optional<Backtrace> backtrace;
    std::optional<Signal> slurm_signal; // The first that slurmstepd sent to end the tasks, from the tracer.
    std::optional<ControllerView> controller;
    Memory memory;
    Activity activity;
    std::vector<FullDisk> full_disks;

    bool record_only = false; // The site's mode let swhy change nothing, so --netif had no effect.
    bool traced = false;
    std::uint32_t dropped_events = 0;
    Strings missing; // Evidence that could not be had, and why.

    bool is_batch() const { return key.step == "batch"; }
    // Started from outside its job, as by `srun --jobid`, so it knows little of that job.
    bool is_guest() const { return launch && launch->parent_step.empty() && !submission && !record_only; }
};

// At the last look it was an srun that slept, and had no step as far as this record alone can tell.
bool is_stepless_srun(const Record& record, const ProcessState& process);
// An srun that failed while it waited for its step, or null. When slurmctld ends a job, it turns such an srun
// away, and a script may end over that before Slurm's signal comes.
const Death* denied_srun(const Record& record);
// Nothing failed, and nothing was signalled, killed, refused or left behind at work.
bool is_healthy(const Record& record);
// It is over, and healthy.
bool ended_well(const Record& record);
// It says more than that Slurm stopped the step, so it is kept even from a wide step.
bool has_own_evidence(const Record& record);
// This ending is what Slurm does to tasks, as far as this record alone can tell.
bool was_stopped_by_slurm(const Record& record, const Ending& end);
bool left_core(const Record& record);
// The srun of `step` was still alive when the script of `batch` had ended.
bool left_srun_behind(const Record& batch, const Record& step);

// The message and the advice, as one line.
std::string notice_text(const Notice& notice);

std::string serialize(const Record& record);
// Refuses what is too large, too deep, truncated, or of a later format.
Result<Record> parse_record(std::string_view text);

EnumNames enum_names(Phase);
void describe(Fields& field, RecordKey& key);
void describe(Fields& field, ArrayShape& shape);
void describe(Fields& field, Submission& submission);
void describe(Fields& field, Launch& launch);
void describe(Fields& field, Notice& notice);
void describe(Fields& field, ControllerView& controller);
void describe(Fields& field, FullDisk& disk);
void describe(Fields& field, Record& record);

} // namespace swhy
