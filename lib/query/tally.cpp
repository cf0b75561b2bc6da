#include "query/tally.h"

#include "base/format.h"

#include <algorithm>
#include <tuple>

namespace swhy::query {
namespace {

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

} // namespace

Tally::Tally(const std::vector<Outcome>& all, Plurality of_what)
    : outcomes(all), plurality(of_what), noun(noun_of(plurality))
{
    bunch_causes();
    for (const Outcome& outcome : outcomes) {
        total += outcome.count();
        if (outcome.failed())
            (is_cancellation(outcome.verdict.cause) ? cancelled : failures) += outcome.count();
        else if (masked_failure(outcome))
            masked += outcome.count();
        for (const Finding& warning : outcome.verdict.warnings)
            warnings.add(likeness(warning, outcome), warning, outcome);
    }
    const auto rank = [&](const Bunch& bunch) {
        const bool parts = plurality == Plurality::parts;
        // A failure is often why the rest were cancelled.
        return std::tuple(bunch.first->kind != Kind::none, !is_cancellation(*bunch.first),
                          parts ? depth_of(*bunch.first) : 0, parts && bunch.first->node,
                          parts ? 0 : bunch.members[0]->masked_gravity(), bunch.count);
    };
    std::stable_sort(causes.list.begin(), causes.list.end(),
                     [&](const Bunch& a, const Bunch& b) { return rank(a) > rank(b); });
    std::stable_sort(warnings.list.begin(), warnings.list.end(),
                     [](const Bunch& a, const Bunch& b) { return a.count > b.count; });
}

void Tally::bunch_causes()
{
    Strings keys;
    for (const Outcome& outcome : outcomes) {
        const Verdict& verdict = outcome.verdict;
        const bool by_summary = outcome.failed() || verdict.state == "PENDING";
        keys.push_back(by_summary ? likeness(verdict.cause, outcome) : verdict.state);
        if (const Finding* warning = masked_failure(outcome))
            keys.back() += likeness(*warning, outcome);
        if (plurality != Plurality::parts)
            messages.add(keys.back(), outcome);
    }
    messages.settle();
    for (std::size_t at = 0; at < keys.size(); ++at) {
        const Outcome& outcome = outcomes[at];
        causes.add(keys[at] + '\n' + messages.key(outcome), outcome.verdict.cause, outcome);
    }
}

bool Tally::is_array() const
{
    return plurality == Plurality::array || plurality == Plurality::incomplete_array;
}

bool Tally::is_running() const
{
    return state() == "RUNNING";
}

bool Tally::is_of_whole_job(const Bunch& warning) const
{
    return plurality == Plurality::parts && warning.first->kind == Kind::timeout_stalled && is_running();
}

bool Tally::is_cancellation(const Finding& cause) const
{
    return plurality != Plurality::parts && is_called_off(cause);
}

const Finding* Tally::masked_failure(const Outcome& outcome) const
{
    return plurality == Plurality::parts ? nullptr : outcome.verdict.masked_failure();
}

std::string Tally::share(std::size_t count) const
{
    if (count == total)
        return total == 1   ? format("its one {}", noun)
               : total == 2 ? format("both {}s", noun)
                            : format("all {} {}s", total, noun);
    return format("{} of {} {}s", count, total, noun);
}

std::string Tally::state() const
{
    for (const char* live : {"RUNNING", "PENDING"})
        for (const Outcome& outcome : outcomes)
            if (outcome.verdict.state == live)
                return live;
    return (plurality == Plurality::parts ? outcomes[0] : *causes.list[0].members[0]).verdict.state;
}

} // namespace swhy::query
