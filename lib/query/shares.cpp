#include "query/shares.h"

#include "base/hostlist.h"
#include "query/patterns.h"

#include <algorithm>

namespace swhy::query {
namespace {

// A person's or the scheduler's decision says nothing about a node.
bool can_be_a_nodes_fault(Kind kind)
{
    const bool decided = name_of(kind).starts_with("cancel.") && kind != Kind::cancel_node_failure;
    return kind != Kind::none && kind != Kind::timeout_busy && !decided;
}

} // namespace

void Shares::add(std::uint32_t user, const Strings& nodes, Kind kind,
                 const std::optional<std::string>& culprit)
{
    if (nodes.empty())
        return;
    ++jobs;
    users_[user].weight += 1;
    for (const std::string& name : nodes) {
        Tally& tally = nodes_[name].users[user];
        ++tally.jobs;
        tally.weight += 1.0 / static_cast<double>(nodes.size());
    }
    if (!can_be_a_nodes_fault(kind) || (culprit ? !contains(nodes, *culprit) : nodes.size() > 1))
        return;
    Node& node = nodes_[culprit.value_or(nodes[0])];
    ++failures;
    ++users_[user].failures;
    ++node.users[user].failures;
    ++node.kinds[std::string(name_of(kind))];
}

// The user who failed there most is left out, so that no one user can condemn a node. The others must fail
// there at least twice as often as they do elsewhere, and more often than chance explains.
bool Shares::is_suspect(const Node& node) const
{
    const auto worst =
        std::max_element(node.users.begin(), node.users.end(),
                         [](const auto& a, const auto& b) { return a.second.failures < b.second.failures; });
    const auto rate_elsewhere = [&](std::uint32_t user, const Tally& all) -> std::optional<double> {
        const auto found = node.users.find(user);
        const Tally here = found == node.users.end() ? Tally() : found->second;
        const double weight = all.weight - here.weight;
        return weight > 0.01 ? std::optional(static_cast<double>(all.failures - here.failures) / weight)
                             : std::nullopt;
    };
    double sum_of_rates = 0;
    double users_elsewhere = 0;
    for (const auto& [user, all] : users_)
        if (const auto rate = rate_elsewhere(user, all)) {
            sum_of_rates += std::min(*rate, 1.0);
            ++users_elsewhere;
        }
    if (users_elsewhere == 0)
        return false;

    constexpr double lowest_rate = 0.02; // No user's jobs always succeed.
    Tally others;
    double expected = 0;
    for (const auto& [user, here] : node.users) {
        if (user == worst->first)
            continue;
        others.jobs += here.jobs;
        others.failures += here.failures;
        expected += here.weight *
                    std::max(rate_elsewhere(user, users_.at(user)).value_or(sum_of_rates / users_elsewhere),
                             lowest_rate);
    }
    if (others.failures == 0 || others.failures + worst->second.failures < 3 ||
        static_cast<double>(others.failures) < 2 * expected)
        return false;
    // On a large cluster some node is always unlucky.
    const double bar = std::min(0.05, 0.2 / static_cast<double>(nodes_.size()));
    return binomial_tail(others.failures, others.jobs, expected / static_cast<double>(others.jobs)) < bar;
}

std::vector<NodeShare> Shares::judge() const
{
    std::vector<NodeShare> shares;
    for (const auto& [name, node] : nodes_) {
        NodeShare& share =
            shares.emplace_back(NodeShare{.node = name, .users = node.users.size(), .kinds = node.kinds});
        for (const auto& [user, tally] : node.users) {
            share.jobs += tally.jobs;
            share.failures += tally.failures;
            share.failed_users += tally.failures > 0 ? 1 : 0;
            share.expected += tally.weight * static_cast<double>(failures) / static_cast<double>(jobs);
        }
        share.suspect = share.failed_users > 1 && is_suspect(node);
    }
    std::sort(shares.begin(), shares.end(), [](const NodeShare& a, const NodeShare& b) {
        const auto rank = [](const NodeShare& share) {
            return std::pair(share.suspect, share.failures == 0
                                                ? -1e18
                                                : static_cast<double>(share.failures) - share.expected);
        };
        return rank(a) != rank(b) ? rank(a) > rank(b) : host_less(a.node, b.node);
    });
    return shares;
}

void describe(Fields& field, NodeShare& share)
{
    field("node", share.node)("jobs", share.jobs)("users", share.users)("failures", share.failures);
    field("failed_users", share.failed_users)("expected", share.expected)("suspect", share.suspect);
    field("kinds", share.kinds);
}

} // namespace swhy::query
