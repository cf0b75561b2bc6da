#include "query/bunches.h"

#include "base/format.h"
#include "base/hostlist.h"

#include <algorithm>

namespace swhy::query {

constexpr std::size_t most_named = 40;

std::string Bunch::summary() const
{
    return uniform ? first->summary : without_nodes(*first, members[0]->nodes);
}

void Bunches::add(const std::string& key, const Finding& finding, const Outcome& outcome)
{
    const auto [place, is_new] = places_.try_emplace(key, list.size());
    if (is_new)
        list.push_back({&finding});
    Bunch& bunch = list[place->second];
    if (!bunch.members.empty() && bunch.members.back() == &outcome)
        return;
    bunch.members.push_back(&outcome);
    bunch.count += outcome.count();
    bunch.confidence = std::min(bunch.confidence, finding.confidence);
    bunch.uniform &= finding.summary == bunch.first->summary;
    for (std::string& node : finding.node ? Strings{*finding.node} : expand_hosts(outcome.nodes))
        bunch.nodes.push_back(std::move(node));
}

std::string likeness(const Finding& finding, const Outcome& outcome)
{
    const std::string summary = without_nodes(finding, outcome.nodes);
    const auto parts = words(summary);
    std::string key(name_of(finding.kind));
    for (std::size_t at = 0; at < parts.size(); ++at) {
        const bool is_number = parts[at][0] >= '0' && parts[at][0] <= '9';
        const std::string_view next =
            at + 1 < parts.size() ? parts[at + 1].substr(0, parts[at + 1].find_first_of(",;:)")) : "";
        const std::string_view previous = at > 0 ? parts[at - 1] : "";
        if (is_number && (next == "s" || next == "min" || next == "h" || next == "d"))
            ++at;
        else if (!is_number ||
                 !(previous.ends_with("task") || previous.ends_with("pid") || previous.ends_with("rank")))
            key.append(" ").append(parts[at]);
    }
    return key;
}

std::string without_nodes(const Finding& finding, const std::string& job_nodes)
{
    const Strings nodes = expand_hosts(job_nodes);
    const auto is_node = [&](std::string_view word) {
        const Strings first = expand_hosts(word, 1);
        return !first.empty() && (first[0] == finding.node || contains(nodes, first[0]));
    };
    std::string text;
    const auto parts = words(finding.summary);
    for (std::size_t at = 0; at < parts.size(); ++at) {
        const std::string_view bare = parts[at].substr(0, parts[at].find_last_not_of(",;:.") + 1);
        const std::string_view punctuation = parts[at].substr(bare.size());
        if (!is_node(bare))
            text.append(text.empty() ? "" : " ").append(parts[at]);
        else if (text.empty() && punctuation == ":")
            continue;
        else if (text.ends_with(" on"))
            text.replace(text.size() - 3, 3, punctuation);
        else if (text == "node" || text.ends_with(" node"))
            text.replace(text.size() - 4, 4, format("its node{}", punctuation));
        else
            text += format("{}its node{}", text.empty() ? "" : " ", punctuation);
    }
    return text;
}

std::string passed_over_in(const Finding& warning, const Outcome& outcome)
{
    return without_nodes({.summary = warning.passed_over->summary, .node = warning.node}, outcome.nodes);
}

std::vector<std::uint32_t> indexes_of(const Outcomes& members)
{
    std::vector<std::uint32_t> indexes;
    for (const Outcome* member : members)
        indexes.insert(indexes.end(), member->indexes.begin(), member->indexes.end());
    return indexes;
}

std::string name_tasks(const Outcomes& members)
{
    const auto indexes = indexes_of(members);
    const std::string folded = fold_numbers(indexes);
    const auto ranges = split(folded, ',');
    return format("Task{} {}", indexes.size() == 1 ? "" : "s",
                  ranges.size() > most_named ? clip(folded, 4 * kibibyte)
                                             : join_and(Strings(ranges.begin(), ranges.end())));
}

std::string name_jobs(const Outcomes& members)
{
    Strings each;
    for (const Outcome* member : members)
        if (each.size() < most_named)
            each.push_back(member->verdict.job);
    if (members.size() > each.size())
        each.push_back(format("{} more", members.size() - each.size()));
    return format("Job{} {}", each.size() == 1 ? "" : "s", join_and(each));
}

} // namespace swhy::query
