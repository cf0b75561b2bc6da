// Whether a partition and a QOS would take a job.
#pragma once

#include "diagnose/limits.h"

namespace swhy {

// With the job's QOS. Nothing if the partition is not known.
std::optional<Place> place_in(const Evidence& evidence, const SlurmJob& job, std::string_view partition);
// The partition's, unless the QOS lifts it.
std::optional<Seconds> most_time_in(const Place& place);

bool is_too_long(const SlurmJob& job, const Place& place);
bool is_too_large_in_memory(const SlurmJob& job, const Partition& partition);
// A sentence for each of the partition's limits that the job misses. Slurm names one, and the next only once
// that is mended.
Strings misfits(const SlurmJob& job, const Place& place);

// The job may run there and misses no limit; false in doubt.
bool would_take(const SlurmJob& job, const Place& place);
// Where else that holds. First come those with its QOS, then those with its partition.
std::vector<Place> other_places(const Policy& policy, const SlurmJob& job);

} // namespace swhy
