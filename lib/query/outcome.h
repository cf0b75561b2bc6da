// From a job's parts to their verdicts, reading logs and asking accounting only where that can matter.
#pragma once

#include "diagnose/diagnose.h"
#include "query/job.h"
#include "query/log_writers.h"
#include "store/logs.h"

#include <memory>

namespace swhy::query {

struct EarlierAttempt {
    std::uint32_t restart = 0;
    Finding cause;
};

struct Outcome {
    Verdict verdict;
    std::uint32_t restart = 0;
    std::vector<EarlierAttempt> earlier;
    Strings damaged; // Also in the verdict's `missing`.

    std::vector<std::uint32_t> indexes; // Of an array's tasks.
    std::string nodes;                  // All of the job's.
    UnixMillis started = 0;             // By a node's or the controller's clock, like the next; 0 if unknown.
    UnixMillis ended = 0;
    bool awaits_turn = false; // Slurm names nothing else that it waits for.

    std::size_t count() const { return std::max<std::size_t>(indexes.size(), 1); }
    bool failed() const { return verdict.cause.kind != Kind::none; }
    // 0 if it masked no failure.
    int masked_gravity() const;
    // Of its cause, or of the failure that it masked.
    const std::optional<LastMessage>& message() const;
    // It waits or runs.
    bool is_live() const;
    // A part of a heterogeneous job may be held up by a process in another.
    bool holds_its_cause() const;
};

// Cancelled or requeued, which among many jobs is not counted as a failure.
bool is_called_off(const Finding& cause);

// Orders the parts of a heterogeneous job by how much their causes say.
bool is_shallower(const Outcome& one, const Outcome& other);

class Explainer {
public:
    explicit Explainer(Session& session);

    // One for each part that is not an earlier job's. `given` is a log that the caller has in hand.
    std::vector<Outcome> explain(Job& job, const LogTail* given = nullptr);
    // The same for a job that is asked about by itself, whose logs are worth reading even where all seems
    // well.
    std::vector<Outcome> explain_alone(Job& job, const LogTail* given = nullptr);
    // Leaves in `attempts` what the verdict rests on.
    Outcome explain(Job& job, const Part& part, Attempts& attempts);
    Verdict diagnose(const Evidence& evidence) const { return swhy::diagnose(evidence, signatures_); }
    void add_logs(Evidence& evidence);

    bool reads_logs = true;
    bool reads_healthy_logs = false; // For the warnings that only they hold.

private:
    void keep_within_limits(Job& job, Evidence& evidence, Verdict& verdict) const;

    Session& session_;
    Signatures signatures_;
    Bytes tail_size_ = log_tail_size;
    Bytes healthy_tail_size_ = log_tail_size;
    std::optional<std::uint32_t> files_owner_;
    std::unique_ptr<store::UserFiles> files_;
    LogWriters writers_;
};

void describe(Fields& field, EarlierAttempt& attempt);

} // namespace swhy::query
