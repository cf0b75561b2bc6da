// Hosts against each other, in the words that diagnoses and `swhy check` share. Linear in the number of
// hosts.
#pragma once

#include "diagnose/verdict.h"
#include "record/record.h"

namespace swhy::runtime {

struct Sighting {
    const std::string* node = nullptr;
    const RuntimeVersion* runtime = nullptr;
    const Record* record = nullptr; // Null in a check.
};

// One runtime, on which some hosts disagree, or whose needs a node does not meet.
struct Difference {
    std::vector<Sighting> sightings;
    std::vector<Sighting> odd; // Unlike their reference; with none, unlike most nodes.

    const std::string& name() const { return sightings.front().runtime->name; }
};

// `sightings` are of one runtime that is meant to be the same on all their nodes.
std::optional<Difference> find_difference(std::vector<Sighting> sightings);
// Of kind runtime_mismatch, and confirmed: that they differ is a fact.
Finding describe_difference(const Difference& difference);

// `stopped` are the nodes that have this obstacle, and `clear` those that do not.
Finding describe_obstacle(const Obstacle& obstacle, const Strings& stopped, const Strings& clear);
Finding describe_mislaunch(const MpiFacts& mpi);
// "avx512f, avx512vl and 5 more"
std::string name_features(const Strings& features);

} // namespace swhy::runtime
