#include "net/survey.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "net/address.h"

#include <algorithm>
#include <set>

namespace swhy::net {
namespace {

constexpr std::size_t submit_host = 0;

struct Member {
    std::string interface;
    std::string address;
};

struct Network {
    Strings subnets;
    std::map<std::size_t, Member> members; // By their place in Survey::hosts.

    bool has(std::size_t host) const { return members.contains(host); }
};

// A routed fabric has a subnet in each rack: the same device on different nodes.
bool continues(const Network& first, const Network& second)
{
    const Member& a = first.members.rbegin()->second;
    const Member& b = second.members.rbegin()->second;
    return a.interface == b.interface && contains(a.address, ":") == contains(b.address, ":") &&
           first.members.rbegin()->first != submit_host && second.members.rbegin()->first != submit_host &&
           std::none_of(second.members.begin(), second.members.end(),
                        [&](const auto& member) { return first.has(member.first); });
}

// In the order of the first node's preference.
std::vector<Network> find_networks(const std::vector<Host>& hosts)
{
    // An address that several machines hold leads to none of them.
    std::map<std::string, std::set<std::string>> holders;
    for (std::size_t host = 1; host < hosts.size(); ++host)
        for (const Interface& interface : hosts[host].interfaces)
            for (const Cidr& own : addresses_of(interface))
                holders[own.address.text()].insert(hosts[host].name);
    const bool one_machine = std::all_of(holders.begin(), holders.end(), [&](const auto& entry) {
        return entry.second.size() == hosts.size() - 1;
    });

    std::vector<Network> subnets;
    std::map<std::string, std::size_t> places;
    for (std::size_t turn = 1; turn <= hosts.size(); ++turn)
        for (const Interface& interface : hosts[turn % hosts.size()].interfaces)
            for (const Cidr& own : addresses_of(interface)) {
                if (holders[own.address.text()].size() > 1 && !one_machine)
                    continue;
                const auto [place, added] = places.try_emplace(own.network(), subnets.size());
                if (added)
                    subnets.push_back({{own.network()}});
                subnets[place->second].members.try_emplace(turn % hosts.size(),
                                                           Member{interface.name, own.address.text()});
            }

    std::vector<Network> networks;
    for (Network& subnet : subnets) {
        const auto whole = std::find_if(networks.begin(), networks.end(),
                                        [&](const Network& other) { return continues(other, subnet); });
        if (whole == networks.end())
            networks.push_back(std::move(subnet));
        else {
            whole->subnets.push_back(subnet.subnets[0]);
            whole->members.merge(subnet.members);
        }
    }
    return networks;
}

class Tally {
public:
    void add(const std::string& from, const Call& call)
    {
        ++tried_;
        if (call.error.empty()) {
            reached_.insert(call.to);
            return;
        }
        from_.push_back(from);
        to_.push_back(call.to);
        ++errors_[call.error];
    }

    Reach result() const
    {
        const auto commonest = std::max_element(
            errors_.begin(), errors_.end(), [](const auto& a, const auto& b) { return a.second < b.second; });
        Strings unreached;
        bool explains_all = !reached_.empty();
        for (std::size_t call = 0; call < to_.size(); ++call) {
            if (!reached_.contains(to_[call]))
                unreached.push_back(to_[call]);
            else if (reached_.contains(from_[call]))
                explains_all = false;
        }
        return {tried_,
                static_cast<std::uint32_t>(from_.size()),
                fold_hosts(from_),
                fold_hosts(to_),
                errors_.empty() ? "" : commonest->first,
                explains_all ? fold_hosts(unreached) : ""};
    }

private:
    std::uint32_t tried_ = 0;
    Strings from_;
    Strings to_;
    std::set<std::string> reached_;
    std::map<std::string, int> errors_;
};

NetworkReport report_on(const Network& network, const Survey& survey)
{
    NetworkReport report{network.subnets};
    std::map<std::string, Strings> users;
    std::set<std::string> addresses;
    Strings absent;
    for (std::size_t host = 0; host < survey.hosts.size(); ++host)
        if (network.has(host)) {
            users[network.members.at(host).interface].push_back(survey.hosts[host].name);
            addresses.insert(network.members.at(host).address);
        }
        else if (host != submit_host)
            absent.push_back(survey.hosts[host].name);
    for (const auto& [interface, hosts] : users)
        report.interfaces.push_back(format("{} on {}", interface, fold_hosts(hosts)));
    report.absent = fold_hosts(absent);
    if (network.has(submit_host))
        report.submit_address = network.members.at(submit_host).address;

    Tally between, to_submit, from_submit;
    const Host& submitter = survey.hosts[submit_host];
    for (std::size_t host = 0; host < survey.calls.size(); ++host)
        for (const Call& call : survey.calls[host]) {
            const bool to_submitter = call.to == submitter.name && call.port == submitter.port;
            if (addresses.contains(call.address))
                (host == submit_host ? from_submit
                 : to_submitter      ? to_submit
                                     : between)
                    .add(survey.hosts[host].name, call);
        }
    report.between_nodes = between.result();
    report.to_submit_host = to_submit.result();
    report.from_submit_host = from_submit.result();
    return report;
}

// With a single node, the submit host is the only peer that there is.
const Reach& main_reach(const NetworkReport& network)
{
    return network.between_nodes.tried > 0 || network.from_submit_host.tried == 0 ? network.between_nodes
           : network.to_submit_host.tried > 0                                     ? network.to_submit_host
                                                                                  : network.from_submit_host;
}

bool is_usable(const NetworkReport& network)
{
    return network.absent.empty() && main_reach(network).works();
}

std::string spec_for(const NetworkReport& network)
{
    return network.subnets.size() > 1 && network.interfaces.size() == 1
               ? network.interfaces[0].substr(0, network.interfaces[0].find(' '))
               : join(network.subnets, ",");
}

std::string failure_of(const NetworkReport& network, const Reach& reach)
{
    const std::string what = !reach.cut_off.empty()   ? format("no node could reach {}", reach.cut_off)
                             : reach.from != reach.to ? format("{} could not reach {}", reach.from, reach.to)
                                                      : format("{} could not reach each other", reach.from);
    return format("On {}, {}: {}.", join(network.subnets, ","), what, reach.error);
}

Finding make_finding(std::string summary, Strings evidence, std::string advice)
{
    return {.kind = Kind::net_unreachable,
            .confidence = Confidence::confirmed,
            .summary = std::move(summary),
            .evidence = std::move(evidence),
            .advice = {std::move(advice)}};
}

void judge_nodes(const Survey& survey, SurveyReport& report)
{
    const NetworkReport* best = nullptr;
    const NetworkReport* pinned = nullptr;
    Strings faults, gaps;
    for (const NetworkReport& network : report.networks) {
        if (contains(network.subnets, survey.hosts[1].pinned))
            pinned = &network;
        if (is_usable(network) && (!best || pinned == &network))
            best = &network;
        if (main_reach(network).failed > 0)
            faults.push_back(failure_of(network, main_reach(network)));
        else if (!network.absent.empty() && network.from_submit_host.tried > 0)
            gaps.push_back(format("{} has no address on {}.", network.absent, join(network.subnets, ",")));
    }
    if (!best) {
        faults.insert(faults.end(), gaps.begin(), gaps.end());
        report.findings.push_back(
            make_finding("no network joins all of these nodes", faults,
                         "Leave out the nodes at fault with --exclude, or show this to the admins."));
        return;
    }
    report.netif = spec_for(*best);
    if (pinned && pinned != best) {
        if (main_reach(*pinned).failed > 0)
            report.findings.push_back(
                make_finding(format("the chosen network, {}, does not work", spec_for(*pinned)),
                             {failure_of(*pinned, main_reach(*pinned))}, "--netif=" + report.netif));
        else
            report.findings.push_back(
                make_finding(format("the chosen network, {}, lacks {}", spec_for(*pinned), pinned->absent),
                             gaps, "--netif=" + report.netif));
    }
    else if (!pinned && !faults.empty())
        report.findings.push_back(make_finding("a program that picks its own network may fail or hang",
                                               faults, "--netif=" + report.netif));
}

void judge_submit_host(const Survey& survey, SurveyReport& report)
{
    Strings faults;
    for (const NetworkReport& network : report.networks)
        if (network.to_submit_host.failed > 0)
            faults.push_back(failure_of(network, network.to_submit_host));
        else if (network.to_submit_host.tried == survey.hosts.size() - 1 &&
                 (report.driver_address.empty() || spec_for(network) == report.netif)) {
            report.driver_address = network.submit_address;
            report.driver_netif = spec_for(network);
        }
    if (report.driver_address.empty() && !faults.empty())
        report.findings.push_back(
            make_finding(format("workers cannot dial a driver on {}", survey.hosts[submit_host].name), faults,
                         "Run the driver inside a job, or ask the admins which ports are open."));
}

} // namespace

Survey plan_survey(std::vector<Host> hosts)
{
    Survey survey{std::move(hosts)};
    survey.calls.resize(survey.hosts.size());
    for (const Network& network : find_networks(survey.hosts)) {
        const auto add = [&](std::size_t from, std::size_t to) {
            survey.calls[from].push_back(
                {survey.hosts[to].name, network.members.at(to).address, survey.hosts[to].port});
        };
        std::vector<std::size_t> ring;
        for (const auto& member : network.members)
            if (member.first != submit_host)
                ring.push_back(member.first);
        for (std::size_t place = 0; place < ring.size(); ++place) {
            add(submit_host, ring[place]);
            if (ring.size() > 1)
                add(ring[place], ring[(place + 1) % ring.size()]);
            if (ring.size() > 2)
                add(ring[place], ring[(place + ring.size() - 1) % ring.size()]);
        }
        // Login hosts are often on a subnet of their own, which nodes reach through a router.
        if (network.has(submit_host))
            for (std::size_t node = 1; node < survey.hosts.size(); ++node)
                add(node, submit_host);
    }
    return survey;
}

SurveyReport judge_survey(const Survey& survey)
{
    SurveyReport report;
    for (const Network& network : find_networks(survey.hosts))
        report.networks.push_back(report_on(network, survey));
    if (survey.hosts.size() > 1 && !report.networks.empty()) {
        judge_nodes(survey, report);
        judge_submit_host(survey, report);
    }
    return report;
}

void describe(Fields& field, Host& host)
{
    field("name", host.name)("port", host.port)("interfaces", host.interfaces)("pinned", host.pinned);
}

void describe(Fields& field, Call& call)
{
    field("to", call.to)("address", call.address)("port", call.port)("error", call.error);
}

void describe(Fields& field, Reach& reach)
{
    field("tried", reach.tried)("failed", reach.failed)("from", reach.from)("to", reach.to)("error",
                                                                                            reach.error);
    field("cut_off", reach.cut_off);
}

void describe(Fields& field, NetworkReport& network)
{
    field("subnets", network.subnets)("interfaces", network.interfaces)("absent", network.absent);
    field("submit_address", network.submit_address)("between_nodes", network.between_nodes);
    field("to_submit_host", network.to_submit_host)("from_submit_host", network.from_submit_host);
}

} // namespace swhy::net
