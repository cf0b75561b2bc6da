#include "query/fold.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "query/bunches.h"
#include "query/messages.h"

#include <algorithm>
#include <tuple>
#include <utility>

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

std::string_view noun_of(Plurality plurality)
{
    switch (plurality) {
    case Plurality::array:
        return "task";
    case Plurality::incomplete_array:
        return "known task";
    case Plurality::parts:
        return "part";
    default:
        return "job";
    }
}

class Folder {
public:
    Folder(const std::vector<Outcome>& outcomes, Plurality plurality)
        : outcomes_(outcomes), plurality_(plurality), noun_(noun_of(plurality))
    {
        bunch_causes();
        for (const Outcome& outcome : outcomes) {
            total_ += outcome.count();
            if (outcome.failed())
                (is_cancellation(outcome.verdict.cause) ? cancelled_ : failures_) += outcome.count();
            for (const Finding& warning : outcome.verdict.warnings)
                warnings_.add(likeness(warning, outcome), warning, outcome);
        }
        const auto rank = [&](const Bunch& bunch) {
            const bool parts = plurality == Plurality::parts;
            // A failure is often why the rest were cancelled.
            return std::tuple(bunch.first->kind != Kind::none, !is_cancellation(*bunch.first),
                              parts ? depth_of(*bunch.first) : 0, parts && bunch.first->node, bunch.count);
        };
        std::stable_sort(causes_.list.begin(), causes_.list.end(),
                         [&](const Bunch& a, const Bunch& b) { return rank(a) > rank(b); });
        std::stable_sort(warnings_.list.begin(), warnings_.list.end(),
                         [](const Bunch& a, const Bunch& b) { return a.count > b.count; });
    }

    Folded fold(std::string job) const
    {
        Folded folded{{.job = std::move(job),
                       .name = outcomes_[0].verdict.name,
                       .state = state(),
                       .slurm_says = slurm_says()}};
        Verdict& verdict = folded.verdict;
        for (const Bunch& bunch : causes_.list)
            folded.groups.push_back(group(bunch));
        constexpr std::size_t most_warnings = 8;
        for (const Bunch& bunch : warnings_.list)
            if (verdict.warnings.size() < most_warnings)
                verdict.warnings.push_back(is_of_whole_job(bunch) ? *bunch.first : finding(bunch, "", ""));
        verdict.missing = missing();

        const Bunch& first = causes_.list[0];
        if (failures_ + cancelled_ == 0)
            verdict.cause = no_failure(folded);
        else if (plurality_ == Plurality::parts)
            explain_parts(verdict);
        else {
            verdict.cause = failures_ == 0 ? finding(first, " did not finish",
                                                     first.count < cancelled_ ? " for this reason" : "")
                                           : finding(first, " failed", " this way");
            const Strings& patterns = folded.groups[0].patterns;
            verdict.cause.evidence.insert(verdict.cause.evidence.begin() + 1, patterns.begin(),
                                          patterns.end());
            const Strings texts = messages_.of(first.members);
            // The other failures may differ from these in nothing but the error.
            if (first.count < failures_ && !messages_.key(*first.members[0]).empty())
                verdict.cause.summary += ": " + clip(texts[0], 60);
            if (texts.size() > 1)
                verdict.cause.evidence.push_back(format(
                    "Their logs end in {} different messages. Another is: {}", texts.size(), texts[1]));
        }

        Outcomes over;
        for (const Outcome& outcome : outcomes_)
            if (outcome.failed() && !outcome.is_live() && !may_be_requeued(outcome.verdict))
                over.push_back(&outcome);
        if (is_array() && !over.empty())
            folded.rerun = "--array=" + fold_numbers(indexes_of(over));
        return folded;
    }

private:
    void bunch_causes()
    {
        Strings keys;
        for (const Outcome& outcome : outcomes_) {
            const Verdict& verdict = outcome.verdict;
            const bool by_summary = outcome.failed() || verdict.state == "PENDING";
            keys.push_back(by_summary ? likeness(verdict.cause, outcome) : verdict.state);
            if (plurality_ != Plurality::parts)
                messages_.add(keys.back(), outcome);
        }
        messages_.settle();
        for (std::size_t at = 0; at < keys.size(); ++at) {
            const Outcome& outcome = outcomes_[at];
            causes_.add(keys[at] + '\n' + messages_.key(outcome), outcome.verdict.cause, outcome);
        }
    }

    bool is_array() const
    {
        return plurality_ == Plurality::array || plurality_ == Plurality::incomplete_array;
    }

    bool is_running() const { return state() == "RUNNING"; }

    static std::string summary(const Bunch& bunch)
    {
        const Finding& first = *bunch.first;
        return bunch.uniform ? first.summary : without_nodes(first, bunch.members[0]->nodes);
    }

    bool is_of_whole_job(const Bunch& warning) const
    {
        return plurality_ == Plurality::parts && warning.first->kind == Kind::timeout_stalled && is_running();
    }

    // The parts of a heterogeneous job are ranked by the depth of their causes alone.
    bool is_cancellation(const Finding& cause) const
    {
        return plurality_ != Plurality::parts && is_called_off(cause);
    }

    // "4 of 60 tasks failed, 3 this way"
    std::string headline(const Bunch& bunch, bool together) const
    {
        if (failures_ == 0)
            return cancelled_ < total_ || total_ == 1 ? share(cancelled_) + " did not finish"
                   : total_ == 2                      ? format("neither {} finished", noun_)
                                                      : format("none of {} {}s finished", total_, noun_);
        const auto has = [&](Kind kind) {
            return std::ranges::any_of(causes_.list,
                                       [&](const Bunch& any) { return any.first->kind == kind; });
        };
        const char* others = !has(Kind::cancel_requeued)   ? "cancelled"
                             : has(Kind::cancel_requested) ? "cancelled or requeued"
                                                           : "requeued";
        std::string text = cancelled_ == 0 ? share(failures_) + " failed"
                                           : format("{} {} {}, and {} failed", share(cancelled_),
                                                    cancelled_ == 1 ? "was" : "were", others, failures_);
        if (bunch.count < failures_)
            return format("{}, {} {}", text, bunch.count, together ? "together" : "this way");
        return together ? text + " together" : text;
    }

    // "3 of 60 tasks", "all 60 tasks"
    std::string share(std::size_t count) const
    {
        if (count == total_)
            return total_ == 1   ? format("its one {}", noun_)
                   : total_ == 2 ? format("both {}s", noun_)
                                 : format("all {} {}s", total_, noun_);
        return format("{} of {} {}s", count, total_, noun_);
    }

    // The first member's finding, told of them all.
    Finding finding(const Bunch& bunch, std::string_view verb, std::string_view how) const
    {
        Finding told = *bunch.first;
        const auto moment = gather_in_moment(bunch.members, outcomes_);
        told.confidence = bunch.confidence;
        const std::string lead = !verb.empty() ? headline(bunch, moment.has_value())
                                               : share(bunch.count) + (moment ? " together" : "");
        told.summary = format("{}: {}", lead, summary(bunch));
        if (!told.evidence.empty() && total_ > 1)
            told.evidence[0] = format("In {}: {}", bunch.members[0]->verdict.job, told.evidence[0]);
        if (verb.empty() && moment)
            told.evidence.push_back(sentence(*moment, bunch));
        const std::string who = is_array() ? name_tasks(bunch.members) : name_jobs(bunch.members);
        if (verb.empty())
            told.evidence.push_back(format("{} had this warning.", who));
        else
            told.evidence.insert(told.evidence.begin(), format("{}{}{}.", who, verb, how));
        return told;
    }

    static std::string of_them(std::size_t count, const Bunch& bunch)
    {
        return count == bunch.members.size() ? "They all" : format("{} of them", count);
    }

    static std::string sentence(const MomentPattern& moment, const Bunch& bunch)
    {
        return format("{} ended within {} of each other, at {}.", of_them(moment.count, bunch),
                      format_duration(std::max(moment.width, 0.1)), format_moment(moment.at));
    }

    Group group(const Bunch& bunch) const
    {
        const Verdict& example = bunch.members[0]->verdict;
        const bool failed = bunch.first->kind != Kind::none;
        Group made{.kind = bunch.first->kind,
                   .confidence = bunch.confidence,
                   .summary = failed || example.state == "PENDING" || example.state.empty()
                                  ? summary(bunch)
                                  : lower(example.state),
                   .count = bunch.count,
                   .nodes = fold_hosts(bunch.nodes),
                   .example = example.job};
        if (is_array())
            made.indexes = fold_numbers(indexes_of(bunch.members));
        else
            for (const Outcome* member : bunch.members)
                made.jobs.push_back(member->verdict.job);
        if (!failed || plurality_ == Plurality::parts)
            return made;
        if (const Strings texts = messages_.of(bunch.members); !texts.empty()) {
            made.message = texts[0];
            made.messages = texts.size();
        }
        if (const auto node = gather_on_node(bunch.members, outcomes_))
            made.patterns.push_back(format(
                "{} failed on {}, which ran {} of the {} {}s: suspect that node, and try --exclude={}.",
                of_them(node->failed, bunch), node->node, node->ran, node->total, noun_, node->node));
        if (const auto moment = gather_in_moment(bunch.members, outcomes_))
            made.patterns.push_back(sentence(*moment, bunch));
        return made;
    }

    void describe_mixed_states(Finding& cause) const
    {
        std::vector<std::pair<std::string, std::size_t>> counts;
        for (const Bunch& bunch : causes_.list) {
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
        cause.summary = format("no {} has failed: {}", noun_, join(states, ", "));
        describe_waits(cause);
    }

    // One part that cannot start holds up the others, whatever Slurm says of them.
    void describe_waits(Finding& cause) const
    {
        const bool any_in_vain =
            std::ranges::any_of(causes_.list, [](const Bunch& bunch) { return bunch.first->will_not_start; });
        const auto is_stuck = [&](const Bunch& bunch) {
            const Outcome& part = *bunch.members[0];
            return any_in_vain ? bunch.first->will_not_start
                               : part.verdict.state == "PENDING" && !part.awaits_turn;
        };
        const bool of_parts = plurality_ == Plurality::parts;
        const bool only_stuck = of_parts && std::any_of(causes_.list.begin(), causes_.list.end(), is_stuck);
        bool headed = false;
        for (const Bunch& bunch : causes_.list) {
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

    Finding no_failure(const Folded& folded) const
    {
        Finding cause{.kind = Kind::none, .confidence = Confidence::confirmed};
        for (const Group& group : folded.groups)
            cause.confidence = std::min(cause.confidence, group.confidence);
        const Bunch& first = causes_.list[0];
        const std::string_view state = first.members[0]->verdict.state;
        if (causes_.list.size() > 1)
            describe_mixed_states(cause);
        else if (state == "PENDING") {
            cause = *first.first;
            if (plurality_ != Plurality::parts)
                cause.summary = format("{} {} {}", share(total_), total_ > 1 ? "are" : "is", cause.summary);
        }
        else
            cause.summary = format("{} {}{}", share(total_),
                                   state != "RUNNING" ? ""
                                   : total_ > 1       ? "are "
                                                      : "is ",
                                   folded.groups[0].summary);

        // Workers that lose their driver exit with 0, so what most of them share is the answer.
        if (!warnings_.list.empty() &&
            (warnings_.list[0].count * 2 >= total_ || is_of_whole_job(warnings_.list[0]))) {
            const Finding& shared = folded.verdict.warnings[0];
            const Bunch& sharing = warnings_.list[0];
            cause.summary = format("{}, but {}", is_running() ? "running" : format("no {} failed", noun_),
                                   is_of_whole_job(sharing) ? shared.summary
                                                            : format("{} had a warning: {}",
                                                                     share(sharing.count), summary(sharing)));
            cause.confidence = std::min(cause.confidence, shared.confidence);
            cause.evidence = shared.evidence;
            cause.advice = shared.advice;
        }
        return cause;
    }

    bool is_echo(const Finding& cause) const
    {
        const Finding& first = *causes_.list[0].first;
        return plurality_ == Plurality::parts && (first.node || first.step) && is_shared_status(cause);
    }

    // Slurm ends a part alone at its own time limit, or on request.
    bool ended_alone(const Bunch& bunch) const
    {
        const std::string& state = bunch.members[0]->verdict.state;
        const std::string& first_part = outcomes_[0].verdict.state;
        return (state == "TIMEOUT" || state == "CANCELLED") && !outcomes_[0].failed() &&
               (first_part == "RUNNING" || first_part == "COMPLETED");
    }

    void tell_of_survival(const Bunch& ended, Finding& cause) const
    {
        Strings parts;
        for (const Outcome* member : ended.members)
            parts.push_back(member->verdict.job);
        cause.summary = format("in {} alone: {}", join_and(parts), cause.summary);
        cause.evidence.push_back(format("Part {} went on, and {}.", outcomes_[0].verdict.job,
                                        outcomes_[0].is_live() ? "still runs" : "nothing went wrong there"));
    }

    // The parts are one job, so the deepest cause is its cause and the others followed.
    void explain_parts(Verdict& verdict) const
    {
        const Bunch& first = causes_.list[0];
        verdict.cause = *first.first;
        if (ended_alone(first))
            tell_of_survival(first, verdict.cause);
        // The task that ended first may be another part's than those that --wait stopped.
        else if (first.members.size() == 1 && first.members[0]->holds_its_cause() &&
                 verdict.cause.kind != Kind::cancel_wait_expired)
            verdict.cause.evidence.push_back(format("That was in part {}.", first.members[0]->verdict.job));
        // The script may have dealt with another part's failure, and then exited for a reason of its own.
        const Finding& script = outcomes_[0].verdict.cause;
        if (verdict.cause.kind == Kind::task_exit && first.first != &script && script.step == "batch" &&
            script.process != "srun")
            verdict.cause.confidence = std::min(verdict.cause.confidence, Confidence::likely);
        verdict.consequences = first.members[0]->verdict.consequences;
        const auto is_told = [&](const Finding& cause) {
            return std::ranges::count(verdict.consequences, cause.summary, &Finding::summary) > 0;
        };
        for (const Bunch& other : causes_.list)
            if (&other != &first && other.first->kind != Kind::none && !is_echo(*other.first) &&
                !is_told(*other.first)) {
                verdict.consequences.push_back(*other.first);
                verdict.consequences.back().summary =
                    format("in {}, {}", other.members[0]->verdict.job, other.first->summary);
            }
        for (const Outcome& outcome : outcomes_)
            verdict.steps.insert(verdict.steps.end(), outcome.verdict.steps.begin(),
                                 outcome.verdict.steps.end());
    }

    std::string state() const
    {
        for (const char* live : {"RUNNING", "PENDING"})
            for (const Outcome& outcome : outcomes_)
                if (outcome.verdict.state == live)
                    return live;
        return (plurality_ == Plurality::parts ? outcomes_[0] : *causes_.list[0].members[0]).verdict.state;
    }

    std::string slurm_says() const
    {
        std::map<std::string, std::size_t> counts;
        for (const Outcome& outcome : outcomes_)
            if (!outcome.verdict.slurm_says.empty())
                counts[outcome.verdict.state] += outcome.count();
        Strings parts;
        for (const auto& [state, count] : counts)
            parts.push_back(format("{} {}", count, state));
        return join(parts, ", ");
    }

    // Every damaged record, up to a bound; of the rest, what each group's example lacks.
    Strings missing() const
    {
        constexpr std::size_t most = 5;
        Strings told;
        Strings seen;
        std::size_t damaged = 0;
        for (const Outcome& outcome : outcomes_)
            for (const std::string& sentence : outcome.damaged)
                if (++damaged <= most)
                    told.push_back(format("for {}, {}", outcome.verdict.job, sentence));
        if (damaged > most)
            told.push_back(format("{} more records, which cannot be read", damaged - most));
        for (const Bunch& bunch : causes_.list) {
            // A part in which no step ran has no records. Behind an srun that failed, one may have.
            const Outcome& example = *bunch.members[0];
            const bool ran_no_step = plurality_ == Plurality::parts && causes_.list[0].first->node &&
                                     example.verdict.steps.empty();
            if ((ran_no_step || is_echo(*bunch.first)) && causes_.list[0].first->process != "srun")
                continue;
            for (const std::string& sentence : example.verdict.missing)
                if (seen.size() < most && !contains(seen, sentence) && !contains(example.damaged, sentence)) {
                    seen.push_back(sentence);
                    told.push_back(format("for {}, {}", example.verdict.job, sentence));
                }
        }
        return told;
    }

    const std::vector<Outcome>& outcomes_;
    Plurality plurality_;
    std::string_view noun_;
    std::size_t total_ = 0;
    std::size_t failures_ = 0; // Apart from those cancelled or requeued, which the next counts.
    std::size_t cancelled_ = 0;
    Messages messages_;
    Bunches causes_;
    Bunches warnings_;
};

} // namespace

Folded fold(std::string job, const std::vector<Outcome>& outcomes, Plurality plurality)
{
    return Folder(outcomes, plurality).fold(std::move(job));
}

void describe(Fields& field, Group& group)
{
    field("kind", group.kind)("confidence", group.confidence)("summary", group.summary)("count", group.count);
    field("indexes", group.indexes)("jobs", group.jobs)("nodes", group.nodes)("example", group.example);
    field("patterns", group.patterns)("message", group.message)("messages", group.messages);
}

} // namespace swhy::query
