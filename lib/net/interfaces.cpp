#include "net/interfaces.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "net/netlink.h"

#include <algorithm>
#include <array>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/socket.h>

namespace swhy::net {
namespace {

constexpr unsigned has_carrier = 0x10000; // IFF_LOWER_UP, whose header clashes with <net/if.h>.

struct Link {
    Interface interface;
    std::uint32_t master = 0;
    bool veth = false;
    Strings lesser_addresses;
};

using Links = std::map<std::uint32_t, Link>;

std::string_view text_of(std::string_view attribute)
{
    return attribute.substr(0, attribute.find('\0'));
}

Address address_in(int family, std::string_view attribute)
{
    return make_address(family, from_bytes<std::array<std::uint8_t, 16>>(attribute).data());
}

void add_link(const Reply<ifinfomsg>& reply, Links& links)
{
    if (reply[IFLA_IFNAME].empty())
        return;
    Link& link = links[reply.header.ifi_index];
    link.interface.name = text_of(reply[IFLA_IFNAME]);
    link.interface.up = (reply.header.ifi_flags & IFF_UP) && (reply.header.ifi_flags & has_carrier);
    link.master = from_bytes<std::uint32_t>(reply[IFLA_MASTER]);
    link.veth = text_of(find_attribute(reply[IFLA_LINKINFO], IFLA_INFO_KIND)) == "veth";
}

void add_address(const Reply<ifaddrmsg>& reply, Links& links)
{
    const ifaddrmsg& header = reply.header;
    // On a point-to-point link, IFA_ADDRESS is the peer's.
    const std::string_view bytes = reply[IFA_LOCAL].empty() ? reply[IFA_ADDRESS] : reply[IFA_LOCAL];
    const auto link = links.find(header.ifa_index);
    if (bytes.empty() || link == links.end() ||
        (header.ifa_family != AF_INET && header.ifa_family != AF_INET6))
        return;
    const Address address = address_in(header.ifa_family, bytes);
    constexpr unsigned unusable = IFA_F_TENTATIVE | IFA_F_DADFAILED | IFA_F_TEMPORARY;
    if (address.v6 && (address.is_link_local() || (header.ifa_flags & unusable)))
        return;
    const bool lesser = address.is_link_local() || (header.ifa_flags & IFA_F_DEPRECATED);
    (lesser ? link->second.lesser_addresses : link->second.interface.addresses)
        .push_back(format("{}/{}", address.text(), header.ifa_prefixlen));
}

} // namespace

std::vector<Interface> list_interfaces()
{
    const Netlink kernel(NETLINK_ROUTE);
    Links links;
    const struct {
        ifinfomsg header{};
        rtattr attribute{RTA_LENGTH(sizeof(std::uint32_t)), IFLA_EXT_MASK};
        std::uint32_t mask = RTEXT_FILTER_SKIP_STATS;
    } without_counters;
    kernel.dump(RTM_GETLINK, without_counters,
                [&](std::string_view reply) { add_link(Reply<ifinfomsg>(reply), links); });
    kernel.dump(RTM_GETADDR, ifaddrmsg{},
                [&](std::string_view reply) { add_address(Reply<ifaddrmsg>(reply), links); });

    std::vector<Interface> interfaces;
    for (const auto& [index, link] : links) {
        Interface interface = link.interface;
        interface.addresses.insert(interface.addresses.end(), link.lesser_addresses.begin(),
                                   link.lesser_addresses.end());
        if (const auto master = links.find(link.master); master != links.end())
            interface.master = master->second.interface.name;
        const bool container_end = link.veth && interface.addresses.empty() &&
                                   (interface.name.starts_with("veth") || is_container_device(interface));
        if (!container_end)
            interfaces.push_back(std::move(interface));
    }
    std::sort(interfaces.begin(), interfaces.end(),
              [](const Interface& a, const Interface& b) { return host_less(a.name, b.name); });
    return interfaces;
}

std::optional<Route> route_to(const Address& address)
{
    struct {
        rtmsg header;
        rtattr attribute;
        std::array<std::uint8_t, 16> destination;
    } request{{.rtm_family = static_cast<unsigned char>(address.family()),
               .rtm_dst_len = static_cast<unsigned char>(address.bits())},
              {static_cast<unsigned short>(RTA_LENGTH(address.bits() / 8)), RTA_DST},
              address.bytes};
    const std::size_t size = sizeof request.header + request.attribute.rta_len;

    std::optional<Route> route;
    Netlink(NETLINK_ROUTE).exchange(RTM_GETROUTE, 0, &request, size, [&](std::string_view bytes) {
        const Reply<rtmsg> reply(bytes);
        const auto type = reply.header.rtm_type;
        char name[IF_NAMESIZE];
        if ((type != RTN_UNICAST && type != RTN_LOCAL) ||
            !if_indextoname(from_bytes<std::uint32_t>(reply[RTA_OIF]), name))
            return;
        route = Route{name};
        if (!reply[RTA_PREFSRC].empty())
            route->source = address_in(address.family(), reply[RTA_PREFSRC]);
    });
    return route;
}

std::string route_interface(const std::string& address)
{
    const auto parsed = parse_address(address);
    return parsed ? route_to(*parsed).value_or(Route{}).interface : "";
}

} // namespace swhy::net
