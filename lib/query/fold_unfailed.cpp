#include "query/fold_unfailed.h"

#include "base/format.h"

#include <algorithm>
#include <utility>

namespace swhy::query {
namespace {

// One part that cannot start holds up the others, whatever Slurm says of them.
void describe_waits(const Tally& tally, Finding& cause)
{
    const bool any_in_vain = std::ranges::any_of(
        tally.causes.list, [](const Bunch& bunch) { return bunch.first->will_not_start; });
    const auto is_stuck = [&](const Bunch& bunch) {
        const Outcome& part = *bunch.members[0];
        return any_in_vain ? bunch.first->will_not_start
                           : part.verdict.state == "PENDING" && !part.awaits_turn;
    };
    const bool of_parts = tally.plurality == Plurality::parts;
    const bool only_stuck =
        of_parts && std::any_of(tally.causes.list.begin(), tally.causes.list.end(), is_stuck);
    bool headed = false;
    for (const Bunch& bunch : tally.causes.list) {
        const Verdict& example = bunch.members[0]->verdict;
        const Finding& wait = *bunch.first;
        if (example.state != "PENDING" || (only_stuck && !is_stuck(bunch)) ||
            (!of_parts && wait.advice.empty() && wait.evidence.empty()))
            continue;
        const std::string told = format("{} is {}", clip(example.job, 60), wait.summary);
        if (only_stuck && !std::exchange(headed, true)) {
            cause.summary = "part " + told;
            cause.confidence = bunch.confidence;
        }
        else
            cause.evidence.push_back(format("{} {}.", of_parts ? "Part" : "Job", told));
        cause.evidence.insert(cause.evidence.end(), wait.evidence.begin(), wait.evidence.end());
        cause.advice.insert(cause.advice.end(), wait.advice.begin(), wait.advice.end());
    }
}

void describe_mixed_states(const Tally& tally, Finding& cause)
{
    std::vector<std::pair<std::string, std::size_t>> counts;
    for (const Bunch& bunch : tally.causes.list) {
        const Verdict& example = bunch.members[0]->verdict;
        const auto same = std::find_if(counts.begin(), counts.end(),
                                       [&](const auto& entry) { return entry.first == example.state; });
        if (same == counts.end())
            counts.emplace_back(example.state, bunch.count);
        else
            same->second += bunch.count;
    }
    Strings states;
    for (const auto& [state, count] : counts)
        states.push_back(format("{} {}", count, lower(state)));
    cause.summary = format("no {} has failed: {}", tally.noun, join(states, ", "));
    describe_waits(tally, cause);
}

} // namespace

Finding no_failure(const Tally& tally, const Folded& folded)
{
    Finding cause{.kind = Kind::none, .confidence = Confidence::confirmed};
    for (const Group& group : folded.groups)
        cause.confidence = std::min(cause.confidence, group.confidence);
    const Bunch& first = tally.causes.list[0];
    const std::string_view state = first.members[0]->verdict.state;
    if (tally.causes.list.size() > 1)
        describe_mixed_states(tally, cause);
    else if (state == "PENDING") {
        cause = *first.first;
        if (tally.plurality != Plurality::parts)
            cause.summary =
                format("{} {} {}", tally.share(tally.total), tally.total > 1 ? "are" : "is", cause.summary);
    }
    else
        cause.summary = format("{} {}{}", tally.share(tally.total),
                               state != "RUNNING" ? ""
                               : tally.total > 1  ? "are "
                                                  : "is ",
                               folded.groups[0].summary);

    const auto is_doubted = [](const Outcome& outcome) {
        const Verdict& verdict = outcome.verdict;
        return verdict.state == "COMPLETED" && !verdict.cause.evidence.empty();
    };
    if (const auto one = std::ranges::find_if(tally.outcomes, is_doubted); one != tally.outcomes.end())
        cause.evidence.push_back(format("In {}: {}", one->verdict.job, one->verdict.cause.evidence[0]));

    // Workers that lose their driver exit with 0, so what most of them share is the answer.
    if (!tally.warnings.list.empty() &&
        (tally.warnings.list[0].count * 2 >= tally.total || tally.is_of_whole_job(tally.warnings.list[0]))) {
        const Finding& shared = folded.verdict.warnings[0];
        const Bunch& sharing = tally.warnings.list[0];
        cause.summary =
            format("{}, but {}", tally.is_running() ? "running" : format("no {} failed", tally.noun),
                   tally.is_of_whole_job(sharing)
                       ? shared.summary
                       : format("{} had a warning: {}", tally.share(sharing.count), sharing.summary()));
        cause.confidence = std::min(cause.confidence, shared.confidence);
        cause.evidence = shared.evidence;
        cause.advice = shared.advice;
    }
    return cause;
}

} // namespace swhy::query
