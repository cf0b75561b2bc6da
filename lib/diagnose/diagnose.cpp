#include "diagnose/diagnose.h"

#include "base/format.h"
#include "diagnose/aftermath.h"
#include "diagnose/last_words.h"
#include "diagnose/log_ending.h"
#include "diagnose/masked.h"
#include "diagnose/rules/network.h"
#include "diagnose/rules/rules.h"
#include "diagnose/rules/runtime.h"
#include "diagnose/warnings.h"

#include <algorithm>

namespace swhy {
namespace {

enum class Asked { always, if_failed, if_failed_or_timed_out, if_ended };

struct Rule {
    Asked asked;
    std::optional<Finding> (*explain)(const Story&);
};

// From the deepest cause to the plainest; the first that answers wins.
constexpr Rule rules_in_order[] = {
    {Asked::if_failed, rules::turned_away},
    {Asked::if_ended, rules::refused},
    {Asked::if_ended, rules::output_not_made},
    {Asked::always, rules::out_of_memory},
    {Asked::if_ended, rules::lost_step},
    {Asked::if_failed, rules::prolog_failed},
    {Asked::if_failed, rules::cannot_start},
    {Asked::if_failed, rules::wrong_mpi},
    {Asked::if_failed, rules::missing_cpu_features},
    {Asked::if_failed, rules::disk_full},
    {Asked::if_failed, rules::gpu_out_of_memory},
    {Asked::if_failed, rules::resource_limit},
    {Asked::if_failed, rules::no_interface},
    {Asked::if_failed, rules::port_in_use},
    {Asked::if_failed_or_timed_out, rules::unreachable},
    {Asked::if_failed, rules::lost_driver},
    {Asked::if_failed, rules::version_mismatch},
    {Asked::if_failed, rules::task_failure},
    {Asked::if_ended, rules::stopped},
    {Asked::if_ended, rules::script_ended_early},
    {Asked::always, rules::step_by_accounting},
};

bool applies(Asked asked, const Story& story)
{
    switch (asked) {
    case Asked::if_failed:
        return story.failed;
    case Asked::if_failed_or_timed_out:
        return story.failed || story.timed_out();
    case Asked::if_ended:
        return !story.running;
    case Asked::always:
        break;
    }
    return true;
}

Finding find_cause(const Story& story)
{
    for (const Rule& rule : rules_in_order)
        if (auto cause = applies(rule.asked, story) ? rule.explain(story) : std::nullopt)
            return std::move(*cause);
    return rules::nothing_found(story);
}

// Any error can end in an exit or an abort, so such a row's line must be the last error or stand next to it.
bool is_about_the_end(const Story& story, const LogMatch& match)
{
    constexpr std::size_t near = 5;
    const auto error = last_error(story);
    return match.index >= closing_start(*match.log) &&
           (!error || error->log != match.log || error->index <= match.index + near);
}

bool may_quote_another_program(const Story& story, const Failure& failure, const Finding& cause)
{
    const bool script_chose = failure.record->is_batch() && !failure.child;
    return script_chose ? earlier_failure(story, cause).has_value()
                        : earlier_author(story, failure) != nullptr;
}

void add_advice_of_signatures(const Story& story, Finding& cause)
{
    if (cause.kind == Kind::task_exit && story.first && may_quote_another_program(story, *story.first, cause))
        return;
    for (auto match = story.matches.rbegin(); match != story.matches.rend(); ++match) {
        const Signature& row = *match->signature;
        const bool may_have_aborted = cause.kind == Kind::task_crash && row.kind == Kind::task_exit;
        if (row.advice.empty() || (row.kind != cause.kind && !may_have_aborted) ||
            contains(cause.advice, row.advice))
            continue;
        const bool quoted = match->is_quoted_in(cause.evidence);
        if (!quoted && (may_have_aborted || !row.runtime.empty() || !is_about_the_end(story, *match)))
            continue;
        if (!quoted)
            cause.evidence.push_back(match->quote());
        cause.advice.insert(cause.advice.begin(), row.advice);
    }
}

void qualify_netif_advice(const Story& story, Finding& cause)
{
    const auto names_netif = [](const std::string& advice) { return contains(advice, "--netif"); };
    const auto only_recorded = [](const Record* record) { return record->record_only; };
    if (std::none_of(cause.advice.begin(), cause.advice.end(), names_netif))
        return;
    if (story.records.empty())
        cause.advice.emplace_back("--netif works only where swhy's plugin is loaded and its mode is \"on\". "
                                  "`swhy doctor` tells.");
    else if (std::any_of(story.records.begin(), story.records.end(), only_recorded))
        cause.advice.emplace_back("This job ran where swhy's mode was \"record\", in which --netif has no "
                                  "effect. The admins can set it to \"on\".");
}

// What Slurm would have said, for a job that it has forgotten.
std::string implied_state(const Story& story, const Finding& cause)
{
    if (story.running)
        return "RUNNING";
    if (story.stop && story.stop->step.empty())
        switch (story.stop->kind) {
        case Kind::timeout_busy:
            return "TIMEOUT";
        case Kind::cancel_preempted:
            return "PREEMPTED";
        case Kind::cancel_node_failure:
            return "NODE_FAIL";
        case Kind::cancel_requeued:
            return "REQUEUED";
        default:
            return "CANCELLED";
        }
    if (story.records.empty())
        return "UNKNOWN";
    return story.script_succeeded() || cause.kind == Kind::none ? "COMPLETED" : "FAILED";
}

std::string job_name(const Story& story)
{
    const auto& slurm = story.evidence.slurm;
    std::string recorded = story.records.empty() ? "" : story.records.front()->job_name;
    // Accounting's database turns into "?" what its character set lacks.
    if (!slurm || (slurm->only_accounted() && contains(slurm->name, "?") && !recorded.empty()))
        return recorded;
    return slurm->name;
}

std::string slurm_says(const SlurmJob& job)
{
    if (job.state == "COMPLETED" || job.state == "FAILED")
        return job.signal > 0 && job.signal < 32 && !job.failed_without_nodes()
                   ? format("{}, {}", job.state, signal_name(job.signal))
               : job.signal > 0 ? format("{}, exit code {}:{}", job.state, job.exit_code, job.signal)
                                : format("{}, exit code {}", job.state, job.exit_code);
    return job.state;
}

} // namespace

Verdict diagnose(const Evidence& evidence, const Signatures& signatures)
{
    const Story story(evidence, signatures);
    Verdict verdict{.job = evidence.job, .cause = find_cause(story)};
    // However sure its own evidence, a cause that only timing links to the job's end is an inference.
    const bool explains_first =
        story.first && story.first->inferred && !name_of(verdict.cause.kind).starts_with("oom.");
    if (explains_first && verdict.cause.confidence == Confidence::confirmed)
        verdict.cause.confidence = Confidence::likely;
    add_advice_of_signatures(story, verdict.cause);
    rules::admit_later_output(story, verdict.cause);
    qualify_netif_advice(story, verdict.cause);
    admit_shared_log(story, verdict.cause);
    verdict.message = message_behind(story, verdict.cause);
    verdict.name = job_name(story);
    verdict.state = evidence.slurm ? evidence.slurm->state : implied_state(story, verdict.cause);
    verdict.slurm_says = evidence.slurm ? slurm_says(*evidence.slurm) : "";
    verdict.consequences = consequences_of(story, verdict.cause);
    verdict.warnings = warnings_beside(story, verdict.cause);
    verdict.steps = step_outcomes(story);
    verdict.missing = missing_evidence(story, verdict.cause);
    return verdict;
}

} // namespace swhy
