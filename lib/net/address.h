// IPv4 and IPv6 addresses and networks, as numbers. Nothing here asks DNS.
#pragma once

#include "record/network.h"

#include <array>

namespace swhy::net {

struct Address {
    bool v6 = false;
    std::array<std::uint8_t, 16> bytes{};

    bool operator==(const Address&) const = default;
    unsigned bits() const { return v6 ? 128 : 32; }
    int family() const;
    std::string text() const;
    bool is_loopback() const;
    bool is_link_local() const;
};

// An address with the length of its network's prefix: "198.51.100.3/24".
struct Cidr {
    Address address;
    unsigned prefix = 0;

    bool contains(const Address& other) const;
    std::string network() const; // "198.51.100.0/24"
};

// From the kernel's bytes. An IPv4 address mapped into IPv6 becomes IPv4, here and in parse_address().
Address make_address(int family, const void* bytes);
std::optional<Address> parse_address(std::string_view text);
std::optional<Cidr> parse_cidr(std::string_view text);
// "192.0.2.10:5555", "[2001:db8::10]:5555"
std::string endpoint(std::string_view address, std::uint16_t port);

// Its valid addresses, the preferred one first.
std::vector<Cidr> addresses_of(const Interface& interface);
bool is_loopback(const Interface& interface);
// The bridges and tunnels of Docker, Podman, libvirt and Kubernetes, which lead to no other node.
bool is_container_device(const Interface& interface);
// Up, addressed, and neither of the last two.
bool reaches_other_hosts(const Interface& interface);
const Interface* find_interface(const std::vector<Interface>& interfaces, std::string_view name);
// The one that has exactly this address.
const Interface* find_holder(const std::vector<Interface>& interfaces, const Address& address);
// The host's first address inside `network`, on a device that is up.
std::optional<Address> address_within(const std::vector<Interface>& interfaces, const Cidr& network);
// "mgmt0 (192.0.2.3/24) and ib0 (down)"
std::string interface_list(const std::vector<Interface>& interfaces);

} // namespace swhy::net
