// `swhy diff GOOD BAD`: what differed between two runs.
#pragma once

#include "diagnose/evidence.h"

namespace swhy::runtime {

// In the order in which a change of each is likely to explain a failure.
enum class Topic { runtime, package, module, cpu, variable, limit, interface, launch, system, nodes };

struct Change {
    Topic topic = Topic::runtime;
    std::string name;
    std::optional<std::string> good; // Absent where the run did not have it, or was not seen to use it.
    std::optional<std::string> bad;
    std::string note; // Why it comes first, if the bad run's failure points at it.
};

struct Comparison {
    std::string good; // The jobs.
    std::string bad;
    std::vector<Change> differences; // The likeliest first.
    Strings missing;
};

// Reads nothing. Both must have records.
Result<Comparison> compare_runs(const Evidence& good, const Evidence& bad);

EnumNames enum_names(Topic);
void describe(Fields& field, Change& change);
void describe(Fields& field, Comparison& comparison);

} // namespace swhy::runtime
