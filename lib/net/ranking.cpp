#include "net/ranking.h"

#include "base/file.h"
#include "base/format.h"

#include <algorithm>
#include <fnmatch.h>
#include <tuple>

namespace swhy::net {
namespace {

struct Candidate {
    std::string name;
    Cidr address;
    bool rdma = false;
    std::int64_t megabits = 0;
    bool default_route = false;
    bool named = false; // /etc/hosts gives this address for the host's name.
    std::int64_t mtu = 0;

    auto merit() const { return std::tuple(rdma, megabits, !default_route, !named, mtu); }
};

std::int64_t read_number(const std::string& path)
{
    return std::max<std::int64_t>(parse_integer<std::int64_t>(read_value(path)).value_or(0), 0);
}

// A port's rate reads "100 Gb/sec (4X EDR)".
std::int64_t port_megabits(const std::string& adapter, std::int64_t port)
{
    const std::string rate = read_value(format("{}/ports/{}/rate", adapter, port));
    return parse_integer<std::int64_t>(rate.substr(0, rate.find_first_of(" ."))).value_or(0) * 1000;
}

// A bond, VLAN or bridge is as good as the cards under it.
void read_hardware(const std::string& devices, const std::string& name, Candidate& candidate, int depth = 0)
{
    constexpr int deepest = 4;
    constexpr std::int64_t infiniband_type = 32;
    const std::string folder = devices + name;
    const Strings adapters = list_folder(folder + "/device/infiniband").value_or({});
    const bool infiniband = read_number(folder + "/type") == infiniband_type;
    std::int64_t megabits = read_number(folder + "/speed");
    if (megabits == 0 && infiniband && !adapters.empty())
        megabits = port_megabits(folder + "/device/infiniband/" + adapters[0],
                                 read_number(folder + "/dev_port") + 1);
    candidate.rdma = candidate.rdma || infiniband || !adapters.empty();
    candidate.megabits = std::max(candidate.megabits, megabits);
    if (depth < deepest)
        for (const std::string& entry : list_folder(folder).value_or({}))
            if (entry.starts_with("lower_"))
                read_hardware(devices, std::string(after(entry, "lower_")), candidate, depth + 1);
}

Strings default_route_devices(const std::string& root)
{
    Strings devices;
    const std::string table = read_value(root + "/proc/net/route");
    for (const std::string_view line : split(table, '\n'))
        if (const auto columns = words(line); columns.size() > 7 && columns[7] == "00000000")
            devices.emplace_back(columns[0]);
    return devices;
}

Strings host_name_addresses(const std::string& root)
{
    const std::string full_name = read_value(root + "/proc/sys/kernel/hostname");
    const std::string_view name = std::string_view(full_name).substr(0, full_name.find('.'));
    const std::string hosts = read_value(root + "/etc/hosts", 4 * mebibyte);
    Strings addresses;
    for (const std::string_view line : split(hosts, '\n')) {
        if (!contains(line, name))
            continue;
        const auto columns = words(line.substr(0, line.find('#')));
        for (std::size_t column = 1; column < columns.size(); ++column)
            if (columns[column] == name || columns[column] == full_name)
                addresses.emplace_back(columns[0]);
    }
    return addresses;
}

std::string speed_text(std::int64_t megabits)
{
    if (megabits == 0)
        return "an unknown speed";
    return megabits % 1000 == 0 ? format("{} Gb/s", megabits / 1000) : format("{} Mb/s", megabits);
}

std::string advantage(const Candidate& best, const Candidate& next)
{
    if (best.rdma != next.rdma)
        return format("has RDMA, and {} has not", next.name);
    if (best.megabits != next.megabits)
        return format("runs at {}, and {} at {}", speed_text(best.megabits), next.name,
                      speed_text(next.megabits));
    if (best.default_route != next.default_route)
        return format("is as fast as {}, which holds the default route", next.name);
    if (best.named != next.named)
        return format("is as fast as {}, which holds the host name's address", next.name);
    if (best.mtu != next.mtu)
        return format("is as fast as {}, with a larger MTU", next.name);
    return format("ties with {} ({}), and comes first by name", next.name, next.address.network());
}

} // namespace

bool is_excluded(const Interface& interface, const Cidr& address, const Config& config)
{
    return std::any_of(
        config.netif.exclude.begin(), config.netif.exclude.end(), [&](const std::string& entry) {
            const auto alias = config.netif.aliases.find(entry);
            const std::string& pattern = alias == config.netif.aliases.end() ? entry : alias->second;
            const auto network = parse_cidr(pattern);
            return network ? network->contains(address.address)
                           : fnmatch(pattern.c_str(), interface.name.c_str(), 0) == 0;
        });
}

Ranking rank_interfaces(const std::vector<Interface>& interfaces, const Config& config,
                        const std::string& root)
{
    const std::string devices = root + "/sys/class/net/";
    const Strings gateways = default_route_devices(root);
    const Strings named = host_name_addresses(root);
    std::vector<Candidate> candidates;
    for (const Interface& interface : interfaces) {
        const auto addresses = addresses_of(interface);
        const auto address = std::find_if(addresses.begin(), addresses.end(), [&](const Cidr& own) {
            return !own.address.is_link_local() && !is_excluded(interface, own, config);
        });
        if (!reaches_other_hosts(interface) || address == addresses.end())
            continue;
        Candidate candidate{interface.name, *address};
        read_hardware(devices, interface.name, candidate);
        candidate.default_route = contains(gateways, interface.name);
        candidate.named = contains(named, address->address.text());
        candidate.mtu = read_number(devices + interface.name + "/mtu");
        candidates.push_back(std::move(candidate));
    }
    if (candidates.empty())
        return {.why = "no interface is up, addressed and allowed by the site"};

    std::stable_sort(candidates.begin(), candidates.end(),
                     [](const Candidate& a, const Candidate& b) { return a.merit() > b.merit(); });
    const Candidate& best = candidates[0];
    Ranking ranking{best.name, best.address.network()};
    const auto rival = std::find_if(candidates.begin(), candidates.end(), [&](const Candidate& other) {
        return other.address.network() != ranking.network;
    });
    ranking.tie = rival != candidates.end() && rival->merit() == best.merit();
    ranking.why =
        format("{} {}", best.name,
               rival == candidates.end() ? "is on the only usable network" : advantage(best, *rival));
    return ranking;
}

bool has_rdma(const std::string& root)
{
    // Slingshot's cards are not listed as InfiniBand devices.
    return !list_folder(root + "/sys/class/infiniband").value_or({}).empty() ||
           exists(root + "/sys/class/cxi");
}

} // namespace swhy::net
