// The particulars of a wait, by what holds the job up. Each adds to a finding that has Slurm's reason.
#pragma once

#include "diagnose/place.h"
#include "diagnose/verdict.h"

namespace swhy::rules {

// For a limit of a QOS or an account.
std::string meaning_of_limit(std::string_view reason);
void add_accounting_limit(const Evidence& evidence, const SlurmJob& job, Finding& cause);

// False if it finds nothing that the job's partition has against it.
bool add_partition_misfit(const Evidence& evidence, const SlurmJob& job, Finding& cause);
// For nodes that are down, drained or reserved.
void add_unavailable_nodes(const Evidence& evidence, const SlurmJob& job, Finding& cause);

// Those of the job's partitions that are known.
std::vector<Place> places_of(const Evidence& evidence, const SlurmJob& job);
void offer_other_places(const Evidence& evidence, const SlurmJob& job, Finding& cause);
std::string advice_to_shorten(const Evidence& evidence, std::uint64_t minutes);
std::string advice_to_shrink(const Evidence& evidence, std::uint64_t mebibytes);
std::string advice_to_compare(const Evidence& evidence);

} // namespace swhy::rules
