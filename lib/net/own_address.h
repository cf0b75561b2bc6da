// `swhy addr`: the address of this host that workers should dial.
#pragma once

#include "config/config.h"
#include "record/network.h"

namespace swhy::net {

struct OwnAddress {
    Pinning choice;
    std::string note;                // Set where another network fitted as well.
    std::vector<Pinning> candidates; // In place of a choice, where nothing says which network is meant.
};

// With an empty `spec`: the job's or SWHY_NETIF's, else the site's default, else the only network that there
// is.
Result<OwnAddress> own_address(const std::string& spec, const Environment& environment, const Config& config,
                               const std::vector<Interface>& interfaces, const std::string& root = "");

} // namespace swhy::net
