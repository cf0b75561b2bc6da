// All that is known of one job. diagnose() is a pure function of this.
#pragma once

#include "diagnose/policy.h"
#include "record/record.h"

#include <memory>

namespace swhy {

// One step, as accounting has it.
struct SlurmStep {
    std::string step; // As in RecordKey.
    std::string name;
    std::string state; // The first word alone, such as "CANCELLED".
    std::string nodes;
    int exit_code = 0;
    int signal = 0;
    std::optional<std::uint32_t> cancelled_by;
    std::string cancelled_by_name;
};

// The job as Slurm tells it when the question is asked, from scontrol or sacct.
struct SlurmJob {
    // Only the controller's own view, from scontrol, counts restarts.
    enum class Source { queue, controller, accounting };

    Source source = Source::queue;
    std::string name;
    std::string state;      // The first word alone, such as "CANCELLED".
    std::string reason;     // Such as "Resources"; empty for "None".
    std::string dependency; // Such as "afterok:69(failed)"; from accounting, as it was typed.
    std::string nodes;
    std::string failed_node; // From Slurm 23.02 on.
    std::string output;      // Paths with their patterns filled in, like the next.
    std::string error_output;
    std::string input;
    std::string work_dir;
    std::string partition; // While it is pending, several may be listed, with commas.
    std::string account;
    std::string qos;
    std::string reservation;
    std::string required_nodes; // --nodelist
    std::string excluded_nodes;
    std::string features;          // --constraint
    Amounts resources;             // On all its nodes together.
    Amounts gres;                  // On one node, at the least.
    Bytes asked_memory = 0;        // On one node; 0 for --mem=0.
    Bytes memory_per_cpu = 0;      // Where it is asked for in that way, as it is by default.
    std::uint32_t asked_nodes = 0; // The least that will do, like the next.
    std::uint32_t asked_cpus = 0;
    std::uint32_t asked_node_cpus = 0; // On one node.
    std::uint32_t task_cpus = 1;
    std::uint32_t nodes_for_tasks = 0; // By --ntasks-per-node.
    std::uint32_t tasks = 1;           // Of an array, those that wait as one.
    bool whole_nodes = false;          // --exclusive, or a partition that gives no less.
    int exit_code = 0;
    int signal = 0;
    std::uint32_t restarts = 0;
    bool batch = false;
    bool preempted = false; // It has a PreemptTime.
    UnixMillis start = 0;   // While it is pending, the scheduler's estimate; 0 if there is none.
    std::optional<Seconds> elapsed;
    std::optional<Seconds> time_limit;
    std::optional<Seconds> least_time; // --time-min
    std::optional<Seconds> cpu_time;   // From accounting, like the rest.
    std::optional<std::uint32_t> cancelled_by;
    std::string cancelled_by_name;
    std::vector<SlurmStep> steps;
    bool accounted = false;      // Accounting was asked, and knew the job.
    bool output_guessed = false; // From sbatch's command line, which has lost its quotes, or the default.
    StringMap down_nodes;        // For NODE_FAIL or a lost step: those that are down, and why.

    // Slurm also blames the nodes where it is the partition that gives too few of them.
    bool may_misfit_partition() const
    {
        return state == "PENDING" &&
               (reason == "PartitionTimeLimit" || reason == "PartitionNodeLimit" ||
                reason == "PartitionConfig" || reason == "MaxMemPerLimit" || reason == "BadConstraints" ||
                reason.starts_with("Nodes") || is_not_admitted());
    }
    bool awaits_accounting_limit() const
    {
        return reason.starts_with("Assoc") || (reason.starts_with("QOS") && reason != "QOSNotAllowed") ||
               reason.ends_with("PerAccount") || reason.ends_with("PerUser");
    }
    bool awaits_nodes() const { return reason.starts_with("Nodes") || reason.starts_with("ReqNodeNotAvail"); }
    bool awaits_turn() const { return state == "PENDING" && (reason == "Priority" || reason == "Resources"); }
    // The cluster's limits, nodes or reservations can tell more than its reason does.
    bool awaits_policy() const
    {
        return state == "PENDING" && (may_misfit_partition() || awaits_accounting_limit() || awaits_nodes());
    }
    // Of a range, asked_nodes may be the scheduler's latest choice.
    std::uint64_t fewest_nodes() const
    {
        const std::uint64_t requested = amount_of(resources, "node");
        return std::max<std::uint64_t>(requested > 0 && requested < asked_nodes ? requested : asked_nodes,
                                       nodes_for_tasks);
    }
    // The time that it cannot do without; absent if that is unlimited.
    std::optional<Seconds> needed_time() const { return least_time ? least_time : time_limit; }
    bool is_not_admitted() const { return contains(reason, "permitted") || reason.ends_with("NotAllowed"); }
    // Slurm then sets a status of 1, which its commands show as SIGHUP.
    bool failed_without_nodes() const
    {
        return state == "FAILED" && nodes.empty() && source != Source::queue;
    }
    bool from_controller() const { return source == Source::controller; }
    bool only_accounted() const { return source == Source::accounting; }
};

// The end of an output file, without CRs, colour codes and `srun --label` prefixes.
struct LogTail {
    std::string path;
    Strings lines;
};

struct Evidence {
    std::string job; // As people write it: "123", "123_7" or "123+1".
    std::optional<std::uint32_t> owner;
    std::string only_step;       // Set where the question was about one step.
    std::vector<Record> records; // Of one owner and one attempt, in any order.
    std::optional<SlurmJob> slurm;
    std::shared_ptr<const std::vector<Record>> all_parts; // Of a heterogeneous job; null for any other.
    std::vector<LogTail> logs;
    std::shared_ptr<const Policy> policy; // Only if it ran out of memory or time, or waits.
    Strings missing;
    StringMap shared_logs;   // By path, a job that wrote there too; empty for the array's other tasks.
    bool superseded = false; // The job was requeued after this attempt; `slurm` is then not about it.

    // For commands that must reach every part of a heterogeneous job.
    std::string whole_job() const { return job.substr(0, job.find('+')); }
    // A batch script's end cannot be explained without the steps that it ran.
    bool is_log_alone() const { return records.empty() && !slurm; }
    bool is_of_one_step() const { return !only_step.empty() && only_step != "batch"; }
};

} // namespace swhy
