// The variables that carry a job's choice of network from the submit host to its steps.
#pragma once

#include "config/config.h"
#include "record/network.h"

namespace swhy::net::carried {

inline constexpr const char* spec = "SLURM_SWHY_NETIF";
inline constexpr const char* source = "SLURM_SWHY_NETIF_FROM";
// SWHY_NETIF as it was then, so that a step can tell that the script changed it.
inline constexpr const char* seen = "SLURM_SWHY_NETIF_SEEN";
inline constexpr const char* automatic = "SLURM_SWHY_NETIF_AUTO";
inline constexpr const char* why = "SLURM_SWHY_NETIF_WHY";
// "NAME=value;...": what swhy set. Any other value is the user's.
inline constexpr const char* owned = "SLURM_SWHY_NETIF_SET";
// "NODE=address/prefix,...": the job's first node.
inline constexpr const char* first_node = "SLURM_SWHY_NETIF_FIRST";

} // namespace swhy::net::carried

namespace swhy::net {

struct Received {
    Pinning request;     // The `spec` that applies, empty if none does, and its `source`.
    StringMap for_steps; // What must change in the carried variables for inner steps to inherit it.
};

Received receive_request(const Environment& environment, const Config& config, std::string_view partition);
// As messages name it: "--netif=ib0".
std::string request_label(const Pinning& request);

} // namespace swhy::net
