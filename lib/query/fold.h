// Many verdicts as one: an array's tasks, a heterogeneous job's parts, or the jobs that share a name.
#pragma once

#include "query/tally.h"

namespace swhy::query {

// Those that ended the same way.
struct Group {
    Kind kind = Kind::none;
    Confidence confidence = Confidence::unknown; // The lowest among them.
    std::string summary;
    std::optional<std::string> message; // The example's error or last line, where each of them has one.
    std::size_t messages = 0;           // How many different ones they have.
    std::size_t count = 0;
    std::optional<std::string> indexes; // Of an array's tasks, as --array takes them.
    Strings jobs;                       // Of all but an array.
    std::string nodes;
    std::string example; // A job to ask about.
    Strings patterns;    // Sentences on whether they gather on a node or in a moment.
    bool masked = false; // They completed despite a failure.
};

struct Folded {
    Verdict verdict;
    std::vector<Group> groups;        // Failures first, then masked ones, and the commonest first.
    std::optional<std::string> rerun; // "--array=7,27,47"
    std::optional<std::string> rerun_with_masked; // Only if there are such tasks.
};

// There must be an outcome.
Folded fold(std::string job, const std::vector<Outcome>& outcomes, Plurality plurality);

void describe(Fields& field, Group& group);

} // namespace swhy::query
