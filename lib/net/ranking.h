// What `auto` means: the order of a host's interfaces, best first.
#pragma once

#include "config/config.h"
#include "net/address.h"

namespace swhy::net {

struct Ranking {
    std::string interface; // The best; empty if none can be used.
    std::string network;
    std::string why;
    bool tie = false; // Only its name put it first.
};

// `root` stands before /sys, /proc and /etc, so that tests can give a recorded tree.
Ranking rank_interfaces(const std::vector<Interface>& interfaces, const Config& config,
                        const std::string& root);
bool has_rdma(const std::string& root);
// The site's `exclude` covers it.
bool is_excluded(const Interface& interface, const Cidr& address, const Config& config);

} // namespace swhy::net
