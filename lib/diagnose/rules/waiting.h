// The particulars of a wait, by what holds the job up. Each adds to a finding that has Slurm's reason.
#pragma once

#include "diagnose/node_pool.h"
#include "diagnose/place.h"
#include "diagnose/verdict.h"

namespace swhy::rules {

Finding wait_because(std::string_view meaning);
// Says that waiting is of no use.
Finding in_vain(Finding wait);

// For a limit of a QOS or an account.
Finding wait_for_limit(std::string_view reason);
void add_accounting_limit(const Evidence& evidence, const SlurmJob& job, Finding& cause);

// False if it finds nothing that the job's partition has against it.
bool add_partition_misfit(const Evidence& evidence, const SlurmJob& job, Finding& cause);
// For nodes that are down, drained or reserved.
void add_unavailable_nodes(const Evidence& evidence, const SlurmJob& job, Finding& cause);
// Slurm looks at a job's nodes only when its turn has come.
void add_obstacles_ahead(const Evidence& evidence, const SlurmJob& job, Finding& cause);

// In order of time, those that the job must wait out if its turn is now.
std::vector<Reservation> reservations_in_the_way(const SlurmJob& job, const Place& place,
                                                 const NodePool& pool);
// At most one: it has nodes that the job needs, and meets the run that Slurm plans or ends just before it.
std::vector<Reservation> reservation_awaited(const SlurmJob& job, const Place& place, const NodePool& pool);
// There must be one.
void add_reservations(const Evidence& evidence, const SlurmJob& job,
                      const std::vector<Reservation>& reservations, const NodePool& pool, Finding& cause);

// Those of the job's partitions that are known.
std::vector<Place> places_of(const Evidence& evidence, const SlurmJob& job);
void offer_other_places(const Evidence& evidence, const SlurmJob& job, Finding& cause);
std::string advice_to_shorten(const Evidence& evidence, std::uint64_t minutes);
std::string advice_to_shrink(const Evidence& evidence, std::uint64_t mebibytes);
std::string advice_to_compare(const Evidence& evidence);

} // namespace swhy::rules
