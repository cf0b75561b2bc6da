#include "net/address.h"

#include "base/format.h"

#include <algorithm>
#include <arpa/inet.h>
#include <cstring>
#include <fnmatch.h>

namespace swhy::net {
namespace {

Address masked(Address address, unsigned prefix)
{
    for (unsigned bit = prefix; bit < address.bits(); ++bit)
        address.bytes[bit / 8] &= ~(0x80U >> (bit % 8));
    return address;
}

std::string state_of(const Interface& interface)
{
    Strings facts = interface.addresses;
    if (!interface.up)
        facts.emplace_back("down");
    else if (facts.empty())
        facts.push_back(interface.master.empty() ? "no address" : "part of " + interface.master);
    return join(facts, ", ");
}

} // namespace

int Address::family() const
{
    return v6 ? AF_INET6 : AF_INET;
}

std::string Address::text() const
{
    char buffer[INET6_ADDRSTRLEN] = {};
    inet_ntop(family(), bytes.data(), buffer, sizeof buffer);
    return buffer;
}

bool Address::is_loopback() const
{
    return v6 ? std::memcmp(bytes.data(), &in6addr_loopback, bytes.size()) == 0 : bytes[0] == 127;
}

bool Address::is_link_local() const
{
    return v6 ? bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80 : bytes[0] == 169 && bytes[1] == 254;
}

bool Cidr::contains(const Address& other) const
{
    return masked(address, prefix) == masked(other, prefix);
}

std::string Cidr::network() const
{
    return format("{}/{}", masked(address, prefix).text(), prefix);
}

Address make_address(int family, const void* bytes)
{
    static constexpr std::uint8_t mapped[] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
    const auto* first = static_cast<const std::uint8_t*>(bytes);
    Address address;
    if (family == AF_INET6 && std::memcmp(first, mapped, sizeof mapped) == 0)
        first += sizeof mapped;
    else
        address.v6 = family == AF_INET6;
    std::memcpy(address.bytes.data(), first, address.bits() / 8);
    return address;
}

std::optional<Address> parse_address(std::string_view text)
{
    const int family = swhy::contains(text, ":") ? AF_INET6 : AF_INET;
    in6_addr bytes{};
    if (inet_pton(family, std::string(text).c_str(), &bytes) != 1)
        return std::nullopt;
    return make_address(family, &bytes);
}

std::optional<Cidr> parse_cidr(std::string_view text)
{
    const std::size_t slash = text.find('/');
    if (slash == text.npos)
        return std::nullopt;
    const auto address = parse_address(text.substr(0, slash));
    const auto prefix = parse_integer<unsigned>(text.substr(slash + 1));
    if (!address || !prefix || *prefix > address->bits())
        return std::nullopt;
    return Cidr{*address, *prefix};
}

std::string endpoint(std::string_view address, std::uint16_t port)
{
    return contains(address, ":") ? format("[{}]:{}", address, port) : format("{}:{}", address, port);
}

std::vector<Cidr> addresses_of(const Interface& interface)
{
    std::vector<Cidr> addresses;
    for (const std::string& text : interface.addresses)
        if (const auto cidr = parse_cidr(text))
            addresses.push_back(*cidr);
    return addresses;
}

bool is_loopback(const Interface& interface)
{
    return interface.name == "lo";
}

bool is_container_device(const Interface& interface)
{
    static constexpr const char* patterns[] = {"docker*", "br-????????????", "podman*", "cni*",     "virbr*",
                                               "lxcbr*",  "lxdbr*",          "cali*",   "flannel*", "cilium*",
                                               "kube-*",  "nodelocaldns",    "sbr[0-9]"};
    return std::any_of(std::begin(patterns), std::end(patterns),
                       [&](const char* pattern) { return fnmatch(pattern, interface.name.c_str(), 0) == 0; });
}

bool reaches_other_hosts(const Interface& interface)
{
    const auto addresses = addresses_of(interface);
    return interface.up && !addresses.empty() && !addresses[0].address.is_link_local() &&
           !is_loopback(interface) && !is_container_device(interface);
}

const Interface* find_interface(const std::vector<Interface>& interfaces, std::string_view name)
{
    for (const Interface& interface : interfaces)
        if (interface.name == name)
            return &interface;
    return nullptr;
}

const Interface* find_holder(const std::vector<Interface>& interfaces, const Address& address)
{
    for (const Interface& interface : interfaces)
        for (const Cidr& own : addresses_of(interface))
            if (own.address == address)
                return &interface;
    return nullptr;
}

std::optional<Address> address_within(const std::vector<Interface>& interfaces, const Cidr& network)
{
    // Every host has the same loopback and container networks, yet they are not shared.
    for (const Interface& interface : interfaces)
        if (interface.up && !is_loopback(interface) && !is_container_device(interface))
            for (const Cidr& own : addresses_of(interface))
                if (network.contains(own.address))
                    return own.address;
    return std::nullopt;
}

std::string interface_list(const std::vector<Interface>& interfaces)
{
    constexpr std::size_t most = 12;
    Strings parts;
    for (const bool useful : {true, false})
        for (const Interface& interface : interfaces)
            if (!is_loopback(interface) && reaches_other_hosts(interface) == useful)
                parts.push_back(format("{} ({})", interface.name, state_of(interface)));
    if (const std::size_t count = parts.size(); count > most) {
        parts.resize(most);
        parts.push_back(format("{} more", count - most));
    }
    return parts.empty() ? "only lo" : printable(join_and(parts));
}

} // namespace swhy::net
