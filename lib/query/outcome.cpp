#include "query/outcome.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/masked.h"
#include "store/read.h"

#include <algorithm>
#include <utility>

namespace swhy::query {
namespace {

// So that the answer for thousands of tasks stays within a second.
constexpr std::size_t most_healthy_logs = 1000;

bool is_live_state(std::string_view state)
{
    return contains(Strings{"PENDING", "RUNNING", "SUSPENDED", "CONFIGURING", "COMPLETING", "REQUEUED",
                            "REQUEUE_HOLD", "REQUEUE_FED", "RESIZING", "STAGE_OUT", "STOPPED"},
                    state);
}

bool needs_logs(const Evidence& evidence, bool even_if_healthy)
{
    const std::string state = evidence.slurm ? evidence.slurm->state : "";
    // The next attempt truncates the log, or adds to it.
    if (evidence.superseded ? state != "PENDING" : state == "PENDING")
        return false;
    if (evidence.records.empty())
        return evidence.slurm && !evidence.slurm->nodes.empty();
    const auto is_clear = [](const Record& record) {
        return record.traced && is_healthy(record) && !may_mask_failure(record);
    };
    return !std::all_of(evidence.records.begin(), evidence.records.end(), is_clear) ||
           (!is_live_state(state) && (even_if_healthy || (!state.empty() && state != "COMPLETED")));
}

bool warns_of_exit(const Verdict& verdict)
{
    return std::any_of(verdict.warnings.begin(), verdict.warnings.end(),
                       [](const Finding& warning) { return warning.kind == Kind::task_exit; });
}

bool needs_accounting(const Evidence& evidence, const Verdict& verdict)
{
    if (evidence.slurm && (evidence.slurm->accounted || evidence.slurm->state == "PENDING"))
        return false;
    const Kind kind = verdict.cause.kind;
    // Only accounting knows who cancelled, and how the steps of a job without records ended.
    if (evidence.records.empty() || kind == Kind::cancel_requested || kind == Kind::unknown)
        return true;
    if (evidence.slurm)
        return evidence.superseded && evidence.slurm->state == "CANCELLED";

    // The controller has forgotten the job. Its records are enough if they saw it end of its own accord.
    const auto saw_the_end = [](const Record& record) {
        return record.is_batch() && record.phase == Phase::ended && !record.slurm_signal &&
               record.memory.oom_kills == 0;
    };
    return verdict.cause.confidence != Confidence::confirmed ||
           std::none_of(evidence.records.begin(), evidence.records.end(), saw_the_end);
}

bool advises_asking_for_more(const Evidence& evidence, const Finding& cause)
{
    if (cause.kind == Kind::timeout_busy)
        return !evidence.is_log_alone();
    return (cause.kind == Kind::oom_limit || cause.kind == Kind::oom_polled) && !evidence.records.empty();
}

void take_times(const Evidence& evidence, const Part& part, Outcome& outcome)
{
    for (const Record& record : evidence.records) {
        if (outcome.started == 0 || record.is_batch()) {
            outcome.started = record.key.started;
            outcome.ended = store::ended_at(record);
            outcome.nodes = record.job_nodes.empty() ? record.key.node : record.job_nodes;
        }
        if (record.is_batch())
            return;
        outcome.started = std::min(outcome.started, record.key.started);
        outcome.ended = std::max(outcome.ended, store::ended_at(record));
    }
    if (!evidence.records.empty() || !part.slurm)
        return;
    const SlurmJob& facts = part.slurm->facts;
    outcome.nodes = facts.nodes;
    if (facts.nodes.empty() || facts.state == "PENDING")
        return;
    outcome.ended = is_live_state(facts.state) ? wall_now() : part.slurm->ended;
    outcome.started = outcome.ended - static_cast<UnixMillis>(facts.elapsed.value_or(0) * 1000);
}

} // namespace

int Outcome::masked_gravity() const
{
    const Finding* masked = verdict.masked_failure();
    return !masked ? 0 : masked->passed_over->is_slight ? 1 : 2;
}

const std::optional<LastMessage>& Outcome::message() const
{
    const Finding* masked = verdict.masked_failure();
    return masked ? masked->passed_over->message : verdict.message;
}

bool Outcome::is_live() const
{
    return is_live_state(verdict.state) && verdict.state != "COMPLETING";
}

bool Outcome::holds_its_cause() const
{
    return !verdict.cause.node || contains(expand_hosts(nodes), *verdict.cause.node);
}

bool is_called_off(const Finding& cause)
{
    return cause.kind == Kind::cancel_requested || cause.kind == Kind::cancel_requeued;
}

bool is_shallower(const Outcome& one, const Outcome& other)
{
    const auto rank = [](const Outcome& part) {
        const Verdict& verdict = part.verdict;
        return std::tuple(depth_of(verdict.cause), verdict.cause.node.has_value(), part.holds_its_cause(),
                          !verdict.steps.empty());
    };
    return rank(one) < rank(other);
}

void describe(Fields& field, EarlierAttempt& attempt)
{
    field("restart", attempt.restart)("cause", attempt.cause);
}

Explainer::Explainer(Session& session)
    : session_(session), signatures_(load_signatures(session.config)), writers_(session)
{
}

void Explainer::add_logs(Evidence& evidence)
{
    if (!files_ || files_owner_ != evidence.owner) {
        files_ = std::make_unique<store::UserFiles>(evidence.owner);
        files_owner_ = evidence.owner;
    }
    const bool is_well = !evidence.records.empty() && std::ranges::all_of(evidence.records, is_healthy);
    read_logs(evidence, *files_, is_well ? healthy_tail_size_ : tail_size_);
    writers_.sort_out(evidence);
}

void Explainer::keep_within_limits(Job& job, Evidence& evidence, Verdict& verdict) const
{
    const Strings unbounded = verdict.cause.advice;
    // The details take long, and matter only once a limit is in the way.
    for (const auto depth : {Session::Depth::limits, Session::Depth::details}) {
        evidence.policy = job.policy(depth);
        if (evidence.policy)
            verdict = diagnose(evidence);
        if (verdict.cause.advice == unbounded)
            return;
    }
}

Outcome Explainer::explain(Job& job, const Part& part, Attempts& attempts)
{
    Evidence& evidence = attempts.latest;
    Outcome outcome{.restart = attempts.restart, .damaged = evidence.missing, .indexes = part.indexes};
    if (evidence.records.empty() && job.consult_accounting())
        job.attach_view(part, attempts);
    bool logs_read = false;
    const auto read_logs_if = [&](bool needed) {
        if (!needed || !reads_logs || std::exchange(logs_read, true))
            return false;
        add_logs(evidence);
        for (const std::string& path : job.shared_among(evidence.logs, part))
            evidence.shared_logs[path] = "";
        return true;
    };
    read_logs_if(needs_logs(evidence, reads_healthy_logs));
    outcome.verdict = diagnose(evidence);
    if (read_logs_if(warns_of_exit(outcome.verdict)))
        outcome.verdict = diagnose(evidence);
    if (needs_accounting(evidence, outcome.verdict) && job.consult_accounting()) {
        job.attach_view(part, attempts);
        read_logs_if(needs_logs(evidence, reads_healthy_logs));
        outcome.verdict = diagnose(evidence);
    }
    if (advises_asking_for_more(evidence, outcome.verdict.cause))
        keep_within_limits(job, evidence, outcome.verdict);
    for (const Evidence& earlier : attempts.earlier)
        outcome.earlier.push_back({earlier.records[0].key.restart, diagnose(earlier).cause});
    take_times(evidence, part, outcome);
    outcome.awaits_turn = evidence.slurm && (evidence.slurm->awaits_turn() || evidence.slurm->reason.empty());
    return outcome;
}

std::vector<Outcome> Explainer::explain(Job& job, const LogTail* given)
{
    // When thousands of tasks have failed, each gives less of its log. A failure is at the very end.
    const auto may_have_failed = [](const Part& part) {
        return part.items.empty() || std::any_of(part.items.begin(), part.items.end(),
                                                 [](const store::Item* item) { return !item->healthy; });
    };
    const auto share_among = [](Bytes logs) {
        return std::clamp(16 * mebibyte / std::max<Bytes>(logs, 1), 8 * kibibyte, log_tail_size);
    };
    tail_size_ = share_among(std::ranges::count_if(job.parts, may_have_failed));
    healthy_tail_size_ = share_among(job.parts.size());

    std::vector<Outcome> outcomes;
    outcomes.reserve(job.parts.size());
    for (const Part& part : job.parts) {
        if (job.parts.size() > 1)
            session_.options.progress(outcomes.size(), job.parts.size());
        auto attempts = job.load(part, store::Detail::for_diagnosis);
        if (!attempts)
            continue;
        if (given)
            attempts->latest.logs.push_back(*given);
        outcomes.push_back(explain(job, part, *attempts));
        if (job.is_array() && !job.is_single())
            outcomes.back().verdict.steps = {};
    }
    return outcomes;
}

std::vector<Outcome> Explainer::explain_alone(Job& job, const LogTail* given)
{
    const bool is_too_large = job.parts.size() > most_healthy_logs;
    reads_healthy_logs = job.parts.size() == 1 || (job.is_array() && !is_too_large);
    std::vector<Outcome> outcomes = explain(job, given);
    if (!job.is_array() || !is_too_large)
        return outcomes;
    const auto seems_well = [](const Outcome& task) {
        return task.verdict.state == "COMPLETED" && !task.failed();
    };
    std::vector<std::uint32_t> indexes = job.known_indexes();
    std::ranges::sort(indexes);
    if (indexes.size() >= most_healthy_logs && std::ranges::any_of(outcomes, seems_well))
        job.missing.push_back(format("the logs of healthy tasks, which would show a failed cd: they are "
                                     "read for up to {} tasks, as with `swhy {}_[{}-{}]`",
                                     most_healthy_logs, job.target.id, indexes[0],
                                     indexes[most_healthy_logs - 1]));
    return outcomes;
}

} // namespace swhy::query
