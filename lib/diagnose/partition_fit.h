// Whether a partition would take a job.
#pragma once

#include "diagnose/evidence.h"

namespace swhy {

const Partition* find_partition(const Evidence& evidence, std::string_view name);

bool is_too_long(const SlurmJob& job, const Partition& partition);
bool is_too_large_in_memory(const SlurmJob& job, const Partition& partition);
// A sentence for each limit that the job misses. Slurm names one, and the next only once that is mended.
Strings misfits(const SlurmJob& job, const Partition& partition);
// It is up, the job may use it, and the job misses none of its limits. In doubt, false.
bool would_take(const SlurmJob& job, const Partition& partition);

} // namespace swhy
