// The evidence put in order: what failed first, and whether Slurm ended the job. Rules explain these.
#pragma once

#include "diagnose/signatures.h"
#include "diagnose/timeline.h"
#include "diagnose/verdict.h"

namespace swhy {

// A task that ended badly, and not because Slurm stopped it.
struct Failure {
    const Record* record = nullptr;
    const Task* task = nullptr;
    const Death* death = nullptr; // The tracer's view of the task's own process.
    const Death* child = nullptr; // The descendant whose end the task passed on or followed.
    Seconds at = 0;               // On the timeline.
    bool inferred = false;        // Only its timing links it to the job's end.
    Strings cleanups;             // Tools that failed after `child`, and whose code the script took.

    // The child if there is one, else the task; null, and empty, where nothing was seen.
    const Death* culprit() const { return child ? child : death; }
    Ending ending() const { return child ? child->end : task->end.value_or(Ending{}); }
    // A task that never got to its exec still has slurmstepd's name.
    bool never_started() const { return task->program == "slurmstepd"; }

    // The name of the process that failed first: the child's if there is one, else the task's.
    std::string program() const;
};

// Slurm ended the job, or one step of it.
struct Stop {
    Kind kind = Kind::cancel_requested; // One of cancel_*, oom_polled, or timeout_busy for any time limit.
    Confidence confidence = Confidence::confirmed;
    std::string step;          // Empty: the whole job.
    std::optional<Seconds> at; // On the timeline.
    std::string source;        // A sentence on how this is known.
};

// The job made no progress up to its end, or up to now.
struct Stall {
    Seconds since = 0; // On the timeline.
    Seconds duration = 0;
    Seconds suspended = 0; // Since then, and no part of the duration.
    const Record* record = nullptr;
    const ProcessState* process = nullptr; // The one that best explains it, if any was seen.
    bool mpi_spinning = false;             // Others burned CPU in MPI while they waited for it.
    bool step_denied = false;              // It is an srun whose step never started.
    std::string dead_peer;                 // A sentence on a task that ended while the others waited.
};

struct Story {
    Story(const Evidence& given, const Signatures& signatures);

    const Evidence& evidence;
    std::vector<const Record*> records;     // By the start of their step, then by node.
    std::vector<const Record*> other_parts; // Of a heterogeneous job, which works or stalls as a whole.
    Timeline timeline;
    const Record* batch_record = nullptr; // Also when the question is about another step.
    std::vector<LogMatch> matches;

    bool running = false; // Or pending.
    // It ended with a non-zero code or a signal of its own; with no records, as Slurm or the log says.
    // Rules that explain a failure are asked only if this holds.
    bool failed = false;
    std::vector<Failure> failures; // All, earliest first; also those that the job outlived.
    std::optional<Failure> first;  // The one to explain. Absent where no record shows one.
    std::optional<Stop> stop;
    std::optional<Stall> stall;

    std::vector<Stop> step_stops; // Steps that Slurm ended though none of their tasks had failed.

    // The earliest line of this kind, or null.
    const LogMatch* match(Kind kind) const;
    const Record* batch() const { return batch_record; }
    // Null where Slurm has forgotten the job, or speaks of a later attempt.
    const SlurmJob* slurm() const;
    std::vector<const Record*> step(std::string_view id) const;
    std::vector<const Record*> with_other_parts() const;
    // The records that other parts have of this step of ours: `srun a : b`.
    std::vector<const Record*> step_elsewhere(std::string_view id) const;
    std::vector<const Record*> step_in_all_parts(std::string_view id) const;
    // What srun said of this record's step, to whichever part; or null.
    const Launch* launch_of(const Record& record) const;
    bool script_succeeded() const;
    // And the question is about the script, not about one of its steps.
    bool is_of_script_that_succeeded() const { return script_succeeded() && records.front() == batch(); }
    // The script's record, if it ran in another part; else null.
    const Record* script_elsewhere() const;
    // That script ended while an srun was still running.
    bool script_elsewhere_left_srun() const;
    // What befalls such a step is not the job's cause.
    bool is_bystander(const Record& record) const
    {
        return batch() && !evidence.is_of_one_step() && record.is_guest();
    }
    // Within the batch step, which must have a record. That record ends later if its watcher was held up.
    Seconds script_end() const;
    bool timed_out() const { return stop && stop->kind == Kind::timeout_busy; }
};

} // namespace swhy
