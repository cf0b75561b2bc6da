// What each partition takes, from the text of scontrol.
#pragma once

#include "diagnose/evidence.h"

namespace swhy::slurm {

// From `scontrol --oneliner` with `show partition` and `show nodes`, and from slurm.conf's `settings`.
std::vector<Partition> parse_partitions(std::string_view partitions, std::string_view nodes,
                                        const StringMap& settings);
// Of the same `nodes`, which are down, rebooting or busy.
void take_node_states(std::string_view nodes, Policy& policy);
// `scontrol --oneliner show reservation`
std::vector<Reservation> parse_reservations(std::string_view text, const std::vector<Partition>& partitions);

} // namespace swhy::slurm
