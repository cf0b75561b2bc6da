// Which nodes fail more than their share.
#pragma once

#include "base/environment.h"
#include "record/kind.h"

namespace swhy::query {

struct NodeShare {
    std::string node;
    std::size_t jobs = 0; // Each task of an array is one.
    std::size_t users = 0;
    std::size_t failures = 0; // Those that began on this node.
    std::size_t failed_users = 0;
    double expected = 0; // Its share of all failures, by its share of the jobs.
    bool suspect = false;
    std::map<std::string, std::size_t, std::less<>> kinds;
};

class Shares {
public:
    // `culprit`: the node on which it failed first.
    void add(std::uint32_t user, const Strings& nodes, Kind kind, const std::optional<std::string>& culprit);
    // Suspects first, then by failures above their share.
    std::vector<NodeShare> judge() const;

    std::size_t jobs = 0;
    std::size_t failures = 0;

private:
    struct Tally {
        std::size_t jobs = 0;
        double weight = 0; // A job on four nodes is a quarter of a job on each.
        std::size_t failures = 0;
    };
    struct Node {
        std::map<std::uint32_t, Tally> users;
        std::map<std::string, std::size_t, std::less<>> kinds;
    };

    bool is_suspect(const Node& node) const;

    std::map<std::string, Node> nodes_;
    std::map<std::uint32_t, Tally> users_;
};

void describe(Fields& field, NodeShare& share);

} // namespace swhy::query
