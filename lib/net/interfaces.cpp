#include "net/interfaces.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "net/netlink.h"

#include <algorithm>
#include <array>
#include <linux/rtnetlink.h>
#include <net/if.h>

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

void add_link(nlmsghdr* reply, Links& links)
{
    const auto* header = static_cast<const ifinfomsg*>(nlmsg_data(reply));
    const auto find = [&](int type) { return nlmsg_find_attr(reply, sizeof *header, type); };
    const nlattr* name = find(IFLA_IFNAME);
    if (!name)
        return;
    Link& link = links[header->ifi_index];
    link.interface.name = nla_get_string(name);
    link.interface.up = (header->ifi_flags & IFF_UP) && (header->ifi_flags & has_carrier);
    if (const nlattr* master = find(IFLA_MASTER))
        link.master = nla_get_u32(master);
    if (const nlattr* info = find(IFLA_LINKINFO))
        if (const nlattr* kind =
                nla_find(static_cast<nlattr*>(nla_data(info)), nla_len(info), IFLA_INFO_KIND))
            link.veth = nla_strcmp(kind, "veth") == 0;
}

void add_address(nlmsghdr* reply, Links& links)
{
    const auto* header = static_cast<const ifaddrmsg*>(nlmsg_data(reply));
    // On a point-to-point link, IFA_ADDRESS is the peer's.
    const nlattr* bytes = nlmsg_find_attr(reply, sizeof *header, IFA_LOCAL);
    if (!bytes)
        bytes = nlmsg_find_attr(reply, sizeof *header, IFA_ADDRESS);
    const auto link = links.find(header->ifa_index);
    if (!bytes || link == links.end() || (header->ifa_family != AF_INET && header->ifa_family != AF_INET6))
        return;
    const Address address = make_address(header->ifa_family, nla_data(bytes));
    constexpr unsigned unusable = IFA_F_TENTATIVE | IFA_F_DADFAILED | IFA_F_TEMPORARY;
    if (address.v6 && (address.is_link_local() || (header->ifa_flags & unusable)))
        return;
    const bool lesser = address.is_link_local() || (header->ifa_flags & IFA_F_DEPRECATED);
    (lesser ? link->second.lesser_addresses : link->second.interface.addresses)
        .push_back(format("{}/{}", address.text(), header->ifa_prefixlen));
}

} // namespace

std::vector<Interface> list_interfaces()
{
    Netlink kernel(NETLINK_ROUTE);
    Links links;
    kernel.dump(RTM_GETLINK, ifinfomsg{}, [&](nlmsghdr* reply) { add_link(reply, links); });
    kernel.dump(RTM_GETADDR, ifaddrmsg{}, [&](nlmsghdr* reply) { add_address(reply, links); });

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
    Netlink(NETLINK_ROUTE).exchange(RTM_GETROUTE, 0, &request, size, [&](nlmsghdr* reply) {
        const nlattr* device = nlmsg_find_attr(reply, sizeof(rtmsg), RTA_OIF);
        const auto type = static_cast<const rtmsg*>(nlmsg_data(reply))->rtm_type;
        char name[IF_NAMESIZE];
        if ((type != RTN_UNICAST && type != RTN_LOCAL) || !device ||
            !if_indextoname(nla_get_u32(device), name))
            return;
        route = Route{name};
        if (const nlattr* source = nlmsg_find_attr(reply, sizeof(rtmsg), RTA_PREFSRC))
            route->source = make_address(address.family(), nla_data(source));
    });
    return route;
}

std::string route_interface(const std::string& address)
{
    const auto parsed = parse_address(address);
    return parsed ? route_to(*parsed).value_or(Route{}).interface : "";
}

} // namespace swhy::net
