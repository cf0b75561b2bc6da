#include "query/patterns.h"

#include "base/hostlist.h"

#include <algorithm>
#include <cmath>

namespace swhy::query {

double binomial_tail(std::size_t hits, std::size_t trials, double chance)
{
    if (hits == 0 || chance >= 1)
        return 1;
    if (hits > trials || chance <= 0)
        return 0;
    // In logarithms, since the first term underflows for thousands of trials.
    double term = static_cast<double>(trials) * std::log(chance);
    double sum = 0;
    for (std::size_t count = trials; count >= hits; --count) {
        sum += std::exp(term);
        term += std::log(static_cast<double>(count) / static_cast<double>(trials - count + 1) * (1 - chance) /
                         chance);
    }
    return std::min(sum, 1.0);
}

std::optional<NodePattern> gather_on_node(const Outcomes& some, const std::vector<Outcome>& all)
{
    std::map<std::string, std::size_t> failures;
    for (const Outcome* outcome : some) {
        const Finding* masked = outcome->verdict.masked_failure();
        if (const auto& node = (masked ? *masked : outcome->verdict.cause).node;
            node || !outcome->nodes.empty())
            ++failures[node.value_or(outcome->nodes)];
    }
    const auto worst = std::max_element(failures.begin(), failures.end(),
                                        [](const auto& a, const auto& b) { return a.second < b.second; });
    if (worst == failures.end() || worst->second < 3 || worst->second * 2 < some.size())
        return std::nullopt;

    std::map<std::string_view, std::size_t> placements;
    for (const Outcome& outcome : all)
        if (!outcome.nodes.empty())
            ++placements[outcome.nodes];
    NodePattern pattern{worst->first, worst->second};
    for (const auto& [nodes, count] : placements) {
        pattern.total += count;
        pattern.ran += contains(expand_hosts(nodes), pattern.node) ? count : 0;
    }
    if (pattern.ran == 0)
        return std::nullopt;
    // Each of the nodes had its chance to stand out.
    const double share = static_cast<double>(pattern.ran) / static_cast<double>(pattern.total);
    const double by_chance =
        binomial_tail(pattern.failed, some.size(), share) * static_cast<double>(placements.size());
    const bool all_there_failed = pattern.failed == pattern.ran && share <= 0.5;
    return by_chance < 0.02 || all_there_failed ? std::optional(pattern) : std::nullopt;
}

std::optional<MomentPattern> gather_in_moment(const Outcomes& some, const std::vector<Outcome>& all)
{
    std::vector<UnixMillis> ends;
    std::vector<UnixMillis> lengths;
    for (const Outcome* outcome : some)
        if (outcome->ended != 0 && !outcome->is_live()) {
            ends.push_back(outcome->ended);
            lengths.push_back(outcome->ended - outcome->started);
        }
    if (ends.size() < std::min<std::size_t>(3, all.size()) || ends.size() < 2)
        return std::nullopt;
    std::sort(ends.begin(), ends.end());
    std::sort(lengths.begin(), lengths.end());

    // A moment is short beside the time that they ran. Tasks that fail as they start have none.
    const UnixMillis window = std::min<UnixMillis>(lengths[lengths.size() / 2] / 3, 30'000);
    if (window < 500)
        return std::nullopt;
    MomentPattern best;
    for (std::size_t first = 0, last = 0; first < ends.size(); ++first) {
        while (last + 1 < ends.size() && ends[last + 1] - ends[first] <= window)
            ++last;
        if (last - first + 1 > best.count)
            best = {last - first + 1, static_cast<double>(ends[last] - ends[first]) / 1000, ends[first]};
    }
    const std::size_t running = std::count_if(all.begin(), all.end(), [&](const Outcome& outcome) {
        return outcome.started != 0 && outcome.started <= best.at &&
               (outcome.ended >= best.at || outcome.is_live());
    });
    const bool most = best.count * 3 >= some.size() * 2 && best.count * 2 >= running;
    return most && best.count >= std::min<std::size_t>(3, all.size()) ? std::optional(best) : std::nullopt;
}

} // namespace swhy::query
