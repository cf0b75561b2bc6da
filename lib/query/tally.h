// Many outcomes, counted and sorted into those that ended alike.
#pragma once

#include "query/bunches.h"
#include "query/messages.h"

namespace swhy::query {

enum class Plurality { array, incomplete_array, parts, jobs };

struct Tally {
    // There must be an outcome, and all must outlive this.
    Tally(const std::vector<Outcome>& all, Plurality of_what);

    bool is_array() const;
    bool is_running() const;
    bool is_of_whole_job(const Bunch& warning) const;
    // Never so among the parts of a heterogeneous job, which are ranked by the depth of their causes alone.
    bool is_cancellation(const Finding& cause) const;
    // Null among the parts of a heterogeneous job, which share one script.
    const Finding* masked_failure(const Outcome& outcome) const;
    // "3 of 60 tasks", "all 60 tasks"
    std::string share(std::size_t count) const;
    std::string state() const;

    const std::vector<Outcome>& outcomes;
    Plurality plurality;
    std::string_view noun;
    std::size_t total = 0;
    std::size_t failures = 0; // Apart from those cancelled or requeued, which the next counts.
    std::size_t cancelled = 0;
    std::size_t masked = 0; // Those that completed despite a failure.
    Messages messages;
    Bunches causes;   // Failures first, then masked ones, and the commonest first.
    Bunches warnings; // The commonest first.

private:
    void bunch_causes();
};

} // namespace swhy::query
