// This host's interfaces and routes, from the kernel.
#pragma once

#include "net/address.h"

namespace swhy::net {

// By name. On each, IPv4 comes before IPv6; addresses that no peer can dial (link-local IPv6,
// tentative, temporary) are left out, and so are the host's ends of containers' veth pairs.
std::vector<Interface> list_interfaces();

struct Route {
    std::string interface;
    std::optional<Address> source;
};

std::optional<Route> route_to(const Address& address);
// The device that the kernel's route uses; empty if there is no route.
std::string route_interface(const std::string& address);

} // namespace swhy::net
