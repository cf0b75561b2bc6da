// The answer for one job.
#pragma once

#include "record/kind.h"

namespace swhy {

enum class Confidence { unknown, likely, confirmed };

struct LastMessage {
    std::string log; // Its path.
    std::string text;
    bool is_error = false; // Else it is only the last line.
};

// A failure that its job went on from.
struct PassedOver {
    std::string summary; // Of the failure alone: "python3 exited with code 1 on n2".
    Strings advice;      // Likewise; a warning gives less.
    std::optional<LastMessage> message;
    bool is_slight = false; // A tool or a line of the script, which often only tries something.
};

struct Finding {
    Kind kind = Kind::unknown;
    Confidence confidence = Confidence::unknown;
    std::string summary; // A headline in lower case, with no full stop: "out of memory on n2".
    std::optional<std::string> step;
    std::optional<std::string> node;
    std::optional<std::uint32_t> task;
    std::optional<std::string> process;
    Strings evidence; // Whole sentences, the most telling first, like the next.
    Strings advice;
    bool will_not_start = false; // Of a job in the queue: waiting is of no use. The summary says so too.
    std::optional<PassedOver> passed_over; // Of a warning.
};

struct StepOutcome {
    std::string step;
    std::string program;
    std::string nodes;   // Those with a record.
    std::string outcome; // "running", "ok", "failed", "stopped", "refused", "unstarted" or "lost"
    Seconds start = 0;   // Since the job began.
    Seconds elapsed = 0;
};

struct Verdict {
    std::string job;
    std::string name;
    std::string state;      // Slurm's; where Slurm has forgotten the job, what the records imply.
    std::string slurm_says; // "FAILED, exit code 1"; empty where Slurm has forgotten the job.
    Finding cause;
    std::vector<Finding> consequences;
    std::vector<Finding> warnings;
    std::vector<StepOutcome> steps;
    Strings missing;
    std::optional<LastMessage> message; // What the cause quotes of a program that exited or aborted.

    // If the job completed despite a failure, the warning of it; else null.
    const Finding* masked_failure() const;
};

// How much the cause of one part of a heterogeneous job says. A script that passed a failure on says little.
int depth_of(const Finding& cause);
// No node saw it. Slurm gives every part of a heterogeneous job the same status, also one that did not fail.
bool is_shared_status(const Finding& cause);

EnumNames enum_names(Confidence);
void describe(Fields& field, Finding& finding);
void describe(Fields& field, StepOutcome& step);
void describe(Fields& field, Verdict& verdict);

} // namespace swhy
