#include "query/fold_parts.h"

#include "base/format.h"

#include <algorithm>

namespace swhy::query {
namespace {

// Slurm ends a part alone at its own time limit, or on request.
bool ended_alone(const Tally& tally, const Bunch& bunch)
{
    const std::string& state = bunch.members[0]->verdict.state;
    const std::string& first_part = tally.outcomes[0].verdict.state;
    return (state == "TIMEOUT" || state == "CANCELLED") && !tally.outcomes[0].failed() &&
           (first_part == "RUNNING" || first_part == "COMPLETED");
}

void tell_of_survival(const Tally& tally, const Bunch& ended, Finding& cause)
{
    Strings parts;
    for (const Outcome* member : ended.members)
        parts.push_back(member->verdict.job);
    cause.summary = format("in {} alone: {}", join_and(parts), cause.summary);
    cause.evidence.push_back(format("Part {} went on, and {}.", tally.outcomes[0].verdict.job,
                                    tally.outcomes[0].is_live() ? "still runs" : "nothing went wrong there"));
}

} // namespace

bool is_echo(const Tally& tally, const Finding& cause)
{
    const Finding& first = *tally.causes.list[0].first;
    return tally.plurality == Plurality::parts && (first.node || first.step) && is_shared_status(cause);
}

// The parts are one job, so the deepest cause is its cause and the others followed.
void explain_parts(const Tally& tally, Verdict& verdict)
{
    const Bunch& first = tally.causes.list[0];
    verdict.cause = *first.first;
    if (ended_alone(tally, first))
        tell_of_survival(tally, first, verdict.cause);
    // The task that ended first may be another part's than those that --wait stopped.
    else if (first.members.size() == 1 && first.members[0]->holds_its_cause() &&
             verdict.cause.kind != Kind::cancel_wait_expired)
        verdict.cause.evidence.push_back(format("That was in part {}.", first.members[0]->verdict.job));
    // The script may have dealt with another part's failure, and then exited for a reason of its own.
    const Finding& script = tally.outcomes[0].verdict.cause;
    if (verdict.cause.kind == Kind::task_exit && first.first != &script && script.step == "batch" &&
        script.process != "srun")
        verdict.cause.confidence = std::min(verdict.cause.confidence, Confidence::likely);
    verdict.consequences = first.members[0]->verdict.consequences;
    const auto is_told = [&](const Finding& cause) {
        return std::ranges::count(verdict.consequences, cause.summary, &Finding::summary) > 0;
    };
    for (const Bunch& other : tally.causes.list)
        if (&other != &first && other.first->kind != Kind::none && !is_echo(tally, *other.first) &&
            !is_told(*other.first)) {
            verdict.consequences.push_back(*other.first);
            verdict.consequences.back().summary =
                format("in {}, {}", other.members[0]->verdict.job, other.first->summary);
        }
    for (const Outcome& outcome : tally.outcomes)
        verdict.steps.insert(verdict.steps.end(), outcome.verdict.steps.begin(), outcome.verdict.steps.end());
}

} // namespace swhy::query
