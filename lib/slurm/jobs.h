// Slurm's own view of jobs, from the text of scontrol, squeue and sacct.
#pragma once

#include "diagnose/evidence.h"

namespace swhy::slurm {

struct Job {
    std::uint32_t id = 0; // The raw one.
    std::optional<std::uint32_t> array_job;
    std::vector<std::uint32_t> array_tasks; // Several, while they wait or were cancelled as one.
    std::optional<std::uint32_t> throttle;  // Of its array's tasks, the most that run at once.
    std::optional<std::uint32_t> het_job;
    std::optional<std::uint32_t> het_offset;
    std::uint32_t owner = 0;
    UnixMillis submitted = 0; // By the controller's clock; a requeue renews it.
    UnixMillis ended = 0;
    SlurmJob facts;
    // Accounting heard of a step or of the end before it heard of the job, and made up a row: root's, and
    // in no array. Only its id, submission, outcome and steps are true.
    bool stand_in = false;

    // What is left of an array's waiting tasks when they have all been cancelled by their indexes.
    bool is_emptied_array() const { return array_job == id && array_tasks.empty(); }
    std::uint32_t family() const { return array_job.value_or(het_job.value_or(id)); }
};

using Jobs = std::vector<Job>;

inline constexpr char column_mark = '\x1f';

// `scontrol show job`.
Jobs parse_controller(std::string_view text);
// sacct, with its headings, and with `column_mark` between columns.
Jobs parse_accounting(std::string_view text);
// squeue with `queue_format`: only ids, owner, submission, state, reason and name.
Jobs parse_queue(std::string_view text);
extern const char* const queue_format;

// Adds what only accounting knows. The controller is ahead of it, so its word on the rest stands.
void add_accounting(Job accounted, Job& known);

// "1-9:2,15%4", as in --array, with or without brackets. Sorted.
std::optional<std::vector<std::uint32_t>> parse_indexes(std::string_view text);
// "[DAYS-][HOURS:]MINUTES:SECONDS[.FRACTION]"
std::optional<Seconds> parse_duration(std::string_view text);
// Fills in the patterns of sbatch's --output, and makes the path absolute.
std::string fill_in_path(std::string_view pattern, const Job& job, std::string_view user);

} // namespace swhy::slurm
