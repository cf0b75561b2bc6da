// Whether failures gather on a node, or in a moment, more than chance would have them.
#pragma once

#include "query/outcome.h"

namespace swhy::query {

using Outcomes = std::vector<const Outcome*>;

struct NodePattern {
    std::string node;
    std::size_t failed = 0; // Of those given, on that node.
    std::size_t ran = 0;    // Of all, on that node.
    std::size_t total = 0;  // All that ran anywhere.
};

struct MomentPattern {
    std::size_t count = 0;
    Seconds width = 0;
    UnixMillis at = 0;
};

std::optional<NodePattern> gather_on_node(const Outcomes& some, const std::vector<Outcome>& all);
// By the nodes' clocks, so a skew can hide a pattern but hardly makes one.
std::optional<MomentPattern> gather_in_moment(const Outcomes& some, const std::vector<Outcome>& all);

// The chance of at least `hits` in `trials`, each of which hits with `chance`.
double binomial_tail(std::size_t hits, std::size_t trials, double chance);

} // namespace swhy::query
