// The most time or memory that a job could ask for, where it ran and elsewhere.
#pragma once

#include "diagnose/place.h"

namespace swhy {

// In minutes, or in MiB on each node.
enum class Need { time, memory };

struct Ceiling {
    std::uint64_t size = 0;
    std::string set_by;    // "partition short allows", "a node of partition short gives"
    bool per_node = false; // More nodes would hold more.
};

// From Slurm's view and a record, of which either may be null.
SlurmJob as_sent_again(const SlurmJob* job, const Record* record);

// Nothing if none is known.
std::optional<Ceiling> ceiling_of(Need need, const SlurmJob& job, const Place& place);

struct Offer {
    std::string options; // "--partition=long --qos=long"
    std::string what;    // "that partition", "that QOS"
    std::uint64_t size = 0;
};

// The nearest and smallest place that gives what is wanted, or else the one that gives most, if that is
// clearly more than `own`. `node_cpus` is what the job has on a node, or 0.
std::optional<Offer> roomier_place(Need need, const SlurmJob& job, const Policy& policy, std::uint64_t wanted,
                                   std::uint64_t own, std::uint32_t node_cpus = 0);

// A few per cent more would only put the end off.
bool is_worth_asking(std::uint64_t offered, std::uint64_t too_little);

} // namespace swhy
