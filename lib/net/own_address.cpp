#include "net/own_address.h"

#include "base/format.h"
#include "net/carried.h"
#include "net/ranking.h"
#include "net/spec.h"

namespace swhy::net {
namespace {

Pinning choice_of(const Interface& interface, const Cidr& address, Pinning request)
{
    request.interface = interface.name;
    request.address = address.address.text();
    request.cidr = address.network();
    return request;
}

// One for each network. IPv6 beside IPv4 on a device is the same network.
std::vector<Pinning> candidates(const std::vector<Interface>& interfaces, const Config& config)
{
    std::vector<Pinning> found;
    Strings networks;
    for (const Interface& interface : interfaces) {
        const auto addresses = addresses_of(interface);
        for (const Cidr& own : addresses)
            if (reaches_other_hosts(interface) && own.address.v6 == addresses[0].address.v6 &&
                !own.address.is_link_local() && !is_excluded(interface, own, config) &&
                !contains(networks, own.network())) {
                networks.push_back(own.network());
                found.push_back(choice_of(interface, own, {}));
            }
    }
    return found;
}

Result<OwnAddress> only_network(const std::vector<Interface>& interfaces, const Config& config)
{
    const auto found = candidates(interfaces, config);
    if (found.empty())
        return Error{
            format("this host has no address that others can dial. It has {}", interface_list(interfaces))};
    return found.size() == 1 ? OwnAddress{found[0]} : OwnAddress{.candidates = found};
}

std::string other_matches(const Selection& selection, std::vector<Interface> interfaces)
{
    std::erase_if(interfaces, [&](const Interface& other) {
        return other.name == selection.interface->name || !reaches_other_hosts(other);
    });
    const Spec same_item{*selection.item};
    const Selection next = select_interface(same_item, interfaces, "");
    if (!next.interface || next.address.network() == selection.address.network())
        return "";
    return format("{} also matches {} ({}); {} comes first by name", selection.item->text,
                  printable(next.interface->name), next.address.network(),
                  printable(selection.interface->name));
}

} // namespace

Result<OwnAddress> own_address(const std::string& spec, const Environment& environment, const Config& config,
                               const std::vector<Interface>& interfaces, const std::string& root)
{
    Pinning request =
        spec.empty()
            ? receive_request(environment, config, lookup(environment, "SLURM_JOB_PARTITION")).request
            : Pinning{.spec = spec, .source = "argument"};
    if (request.spec.empty())
        return only_network(interfaces, config);
    const std::string label = spec.empty() ? request_label(request) : printable(clip(spec, 120));
    const auto parsed = parse_spec(request.spec, config);
    if (!parsed)
        return Error{format("{}: {}", label, parsed.error().message)};

    Ranking ranking{.network = lookup(environment, carried::automatic),
                    .why = lookup(environment, carried::why)};
    if (uses_auto(*parsed) && ranking.network.empty())
        ranking = rank_interfaces(interfaces, config, root);
    const Selection selection = select_interface(*parsed, interfaces, ranking.network);
    if (selection.declined())
        return only_network(interfaces, config);
    if (!selection.interface)
        return Error{
            format("no interface matches {}{}. This host has {}", label,
                   selection.obstacles.empty() ? "" : ": " + printable(join(selection.obstacles, "; ")),
                   interface_list(interfaces))};
    if (selection.item->form != SpecItem::Form::automatic)
        return OwnAddress{choice_of(*selection.interface, selection.address, request),
                          other_matches(selection, interfaces)};
    request.why = ranking.why;
    return OwnAddress{choice_of(*selection.interface, selection.address, request),
                      ranking.tie ? printable(ranking.why) : ""};
}

} // namespace swhy::net
