#include "query/fold.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "query/fold_parts.h"
#include "query/fold_unfailed.h"

#include <algorithm>

namespace swhy::query {
namespace {

// On its way back to the queue, a job is COMPLETING like any other.
bool may_be_requeued(const Verdict& verdict)
{
    const Kind kind = verdict.cause.kind;
    return verdict.state == "COMPLETING" &&
           (kind == Kind::cancel_requeued || kind == Kind::cancel_preempted ||
            kind == Kind::cancel_node_failure);
}

// "4 of 60 tasks failed, 3 this way"
std::string headline(const Tally& tally, const Bunch& bunch, bool together)
{
    if (tally.failures == 0)
        return tally.cancelled < tally.total || tally.total == 1
                   ? tally.share(tally.cancelled) + " did not finish"
               : tally.total == 2 ? format("neither {} finished", tally.noun)
                                  : format("none of {} {}s finished", tally.total, tally.noun);
    const auto has = [&](Kind kind) {
        return std::ranges::any_of(tally.causes.list,
                                   [&](const Bunch& any) { return any.first->kind == kind; });
    };
    const char* others = !has(Kind::cancel_requeued)   ? "cancelled"
                         : has(Kind::cancel_requested) ? "cancelled or requeued"
                                                       : "requeued";
    std::string text = tally.cancelled == 0
                           ? tally.share(tally.failures) + " failed"
                           : format("{} {} {}, and {} failed", tally.share(tally.cancelled),
                                    tally.cancelled == 1 ? "was" : "were", others, tally.failures);
    if (bunch.count < tally.failures)
        return format("{}, {} {}", text, bunch.count, together ? "together" : "this way");
    return together ? text + " together" : text;
}

std::string of_them(std::size_t count, const Bunch& bunch)
{
    return count == bunch.members.size() ? "They all" : format("{} of them", count);
}

std::string sentence(const MomentPattern& moment, const Bunch& bunch)
{
    return format("{} ended within {} of each other, at {}.", of_them(moment.count, bunch),
                  format_duration(std::max(moment.width, 0.1)), format_moment(moment.at));
}

std::string name_members(const Tally& tally, const Bunch& bunch)
{
    return tally.is_array() ? name_tasks(bunch.members) : name_jobs(bunch.members);
}

// " (0,5,10)", since a warning has no row in the table.
std::string which_tasks(const Tally& tally, const Bunch& bunch)
{
    constexpr std::size_t longest = 40;
    if (!tally.is_array() || bunch.count == tally.total)
        return "";
    const std::string indexes = fold_numbers(indexes_of(bunch.members));
    return format(" ({})", indexes.size() <= longest
                               ? indexes
                               : indexes.substr(0, indexes.rfind(',', longest)) + ",...");
}

// The first member's finding, told of them all.
Finding finding(const Tally& tally, const Bunch& bunch, std::string_view verb, std::string_view how)
{
    Finding told = *bunch.first;
    const auto moment = gather_in_moment(bunch.members, tally.outcomes);
    told.confidence = bunch.confidence;
    const std::string lead =
        !verb.empty() ? headline(tally, bunch, moment.has_value())
                      : tally.share(bunch.count) + which_tasks(tally, bunch) + (moment ? " together" : "");
    told.summary = format("{}: {}", lead, bunch.summary());
    if (!told.evidence.empty() && tally.total > 1)
        told.evidence[0] = format("In {}: {}", bunch.members[0]->verdict.job, told.evidence[0]);
    if (verb.empty() && moment)
        told.evidence.push_back(sentence(*moment, bunch));
    const std::string who = name_members(tally, bunch);
    if (verb.empty())
        told.evidence.push_back(format("{} had this warning.", who));
    else
        told.evidence.insert(told.evidence.begin(), format("{}{}{}.", who, verb, how));
    return told;
}

Finding commonest_failure(const Tally& tally, const Strings& patterns)
{
    const Bunch& first = tally.causes.list[0];
    Finding cause = tally.failures == 0 ? finding(tally, first, " did not finish",
                                                  first.count < tally.cancelled ? " for this reason" : "")
                                        : finding(tally, first, " failed", " this way");
    cause.evidence.insert(cause.evidence.begin() + 1, patterns.begin(), patterns.end());
    const Strings texts = tally.messages.of(first.members);
    // The other failures may differ from these in nothing but the error.
    if (first.count < tally.failures && !tally.messages.key(*first.members[0]).empty())
        cause.summary += ": " + clip(texts[0], 60);
    if (texts.size() > 1)
        cause.evidence.push_back(
            format("Their logs end in {} different messages. Another is: {}", texts.size(), texts[1]));
    // Whoever cancelled knows of that already.
    if (tally.failures == 0 && tally.masked > 0)
        cause.summary += format("; {} completed despite a failure", tally.masked);
    return cause;
}

// Where none has failed. Its kind stays none, as for one job that completed despite a failure.
Finding commonest_masked_failure(const Tally& tally, const Group& group)
{
    const Bunch& first = tally.causes.list[0];
    const Outcome& example = *first.members[0];
    const Finding& warning = *tally.masked_failure(example);
    const bool has_others = first.count < tally.masked;
    Finding cause{Kind::none, first.confidence,
                  format("{} completed despite a failure{}: {}", tally.share(tally.masked),
                         has_others ? format(", {} this way", first.count) : "",
                         passed_over_in(warning, example))};
    if (has_others && group.message)
        cause.summary += ": " + clip(*group.message, 60);
    cause.evidence = warning.evidence;
    if (!cause.evidence.empty() && tally.total > 1)
        cause.evidence[0] = format("In {}: {}", example.verdict.job, cause.evidence[0]);
    cause.evidence.insert(cause.evidence.begin(), group.patterns.begin(), group.patterns.end());
    cause.evidence.insert(cause.evidence.begin(),
                          format("{} went on from that, and exited with 0.", name_members(tally, first)));
    if (const Strings texts = tally.messages.of(first.members); texts.size() > 1)
        cause.evidence.push_back(
            format("Their logs have {} different errors. Another is: {}", texts.size(), texts[1]));
    cause.advice = warning.passed_over->advice;
    for (const std::string& advice : warning.advice)
        if (!contains(cause.advice, advice))
            cause.advice.push_back(advice);
    return cause;
}

// A worker that has lost its driver fails for that reason.
bool is_led_by_masked_failure(const Tally& tally)
{
    const Outcome& example = *tally.causes.list[0].members[0];
    return tally.masked_failure(example) && !name_of(example.verdict.warnings[0].kind).starts_with("net.");
}

Group group(const Tally& tally, const Bunch& bunch)
{
    const Verdict& example = bunch.members[0]->verdict;
    const bool failed = bunch.first->kind != Kind::none;
    Group made{.kind = bunch.first->kind,
               .confidence = bunch.confidence,
               .summary = failed || example.state == "PENDING" || example.state.empty()
                              ? bunch.summary()
                              : lower(example.state),
               .count = bunch.count,
               .nodes = fold_hosts(bunch.nodes),
               .example = example.job};
    if (const Finding* warning = tally.masked_failure(*bunch.members[0])) {
        made.masked = true;
        made.summary = "completed despite a failure: " + passed_over_in(*warning, *bunch.members[0]);
    }
    if (tally.is_array())
        made.indexes = fold_numbers(indexes_of(bunch.members));
    else
        for (const Outcome* member : bunch.members)
            made.jobs.push_back(member->verdict.job);
    if ((!failed && !made.masked) || tally.plurality == Plurality::parts)
        return made;
    if (const Strings texts = tally.messages.of(bunch.members); !texts.empty()) {
        made.message = texts[0];
        made.messages = texts.size();
    }
    if (const auto node = gather_on_node(bunch.members, tally.outcomes))
        made.patterns.push_back(
            format("{} failed on {}, which ran {} of the {} {}s: suspect that node, and try --exclude={}.",
                   of_them(node->failed, bunch), node->node, node->ran, node->total, tally.noun, node->node));
    // A job that went on did not end at its failure.
    if (const auto moment = failed ? gather_in_moment(bunch.members, tally.outcomes) : std::nullopt)
        made.patterns.push_back(sentence(*moment, bunch));
    return made;
}

std::string slurm_says(const Tally& tally)
{
    std::map<std::string, std::size_t> counts;
    for (const Outcome& outcome : tally.outcomes)
        if (!outcome.verdict.slurm_says.empty())
            counts[outcome.verdict.state] += outcome.count();
    Strings parts;
    for (const auto& [state, count] : counts)
        parts.push_back(format("{} {}", count, state));
    return join(parts, ", ");
}

// Every damaged record, up to a bound; of the rest, what each group's example lacks.
Strings missing(const Tally& tally)
{
    constexpr std::size_t most = 5;
    Strings told;
    Strings seen;
    std::size_t damaged = 0;
    for (const Outcome& outcome : tally.outcomes)
        for (const std::string& sentence : outcome.damaged)
            if (++damaged <= most)
                told.push_back(format("for {}, {}", outcome.verdict.job, sentence));
    if (damaged > most)
        told.push_back(format("{} more records, which cannot be read", damaged - most));
    for (const Bunch& bunch : tally.causes.list) {
        // A part in which no step ran has no records. Behind an srun that failed, one may have.
        const Outcome& example = *bunch.members[0];
        const bool ran_no_step = tally.plurality == Plurality::parts && tally.causes.list[0].first->node &&
                                 example.verdict.steps.empty();
        if ((ran_no_step || is_echo(tally, *bunch.first)) && tally.causes.list[0].first->process != "srun")
            continue;
        for (const std::string& sentence : example.verdict.missing)
            if (seen.size() < most && !contains(seen, sentence) && !contains(example.damaged, sentence)) {
                seen.push_back(sentence);
                told.push_back(format("for {}, {}", example.verdict.job, sentence));
            }
    }
    return told;
}

void add_reruns(const Tally& tally, Folded& folded)
{
    const auto option = [](const Outcomes& tasks) { return "--array=" + fold_numbers(indexes_of(tasks)); };
    Outcomes failed;
    Outcomes with_masked;
    for (const Outcome& outcome : tally.outcomes) {
        const bool has_failed = outcome.failed() && !outcome.is_live() && !may_be_requeued(outcome.verdict);
        if (has_failed)
            failed.push_back(&outcome);
        if (has_failed || tally.masked_failure(outcome))
            with_masked.push_back(&outcome);
    }
    if (!failed.empty())
        folded.rerun = option(failed);
    if (tally.masked > 0)
        folded.rerun_with_masked = option(with_masked);
}

} // namespace

Folded fold(std::string job, const std::vector<Outcome>& outcomes, Plurality plurality)
{
    const Tally tally(outcomes, plurality);
    Folded folded{{.job = std::move(job),
                   .name = outcomes[0].verdict.name,
                   .state = tally.state(),
                   .slurm_says = slurm_says(tally)}};
    Verdict& verdict = folded.verdict;
    for (const Bunch& bunch : tally.causes.list)
        folded.groups.push_back(group(tally, bunch));
    constexpr std::size_t most_warnings = 8;
    for (const Bunch& bunch : tally.warnings.list)
        if (verdict.warnings.size() < most_warnings)
            verdict.warnings.push_back(tally.is_of_whole_job(bunch) ? *bunch.first
                                                                    : finding(tally, bunch, "", ""));
    verdict.missing = missing(tally);

    if (is_led_by_masked_failure(tally))
        verdict.cause = commonest_masked_failure(tally, folded.groups[0]);
    else if (tally.failures + tally.cancelled == 0)
        verdict.cause = no_failure(tally, folded);
    else if (plurality == Plurality::parts)
        explain_parts(tally, verdict);
    else
        verdict.cause = commonest_failure(tally, folded.groups[0].patterns);

    if (tally.is_array())
        add_reruns(tally, folded);
    return folded;
}

void describe(Fields& field, Group& group)
{
    field("kind", group.kind)("confidence", group.confidence)("summary", group.summary)("count", group.count);
    field("indexes", group.indexes)("jobs", group.jobs)("nodes", group.nodes)("example", group.example);
    field("patterns", group.patterns)("message", group.message)("messages", group.messages);
    field("masked", group.masked);
}

} // namespace swhy::query
