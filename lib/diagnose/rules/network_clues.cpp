#include "diagnose/rules/network_clues.h"

#include "base/format.h"
#include "diagnose/log_ending.h"
#include "diagnose/wording.h"
#include "net/address.h"

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace swhy::rules {
namespace {

struct Peer {
    std::string host;
    const std::vector<Interface>* interfaces = nullptr;
    bool submit_host = false;
};

Peer find_peer(const Story& story, const Record& record, const std::string& text)
{
    const auto address = net::parse_address(text);
    if (!address || address->is_loopback())
        return {};
    if (is_submit_host(record, text))
        return {record.submission->host, &record.submission->interfaces, true};
    for (const Record* other : story.records)
        if (net::find_holder(other->network.interfaces, *address))
            return {other->key.node, &other->network.interfaces};
    return {};
}

struct Detour {
    std::string address; // The peer's.
    std::string interface;
    std::string network;
    std::string own_interface;
};

// The peer's other addresses on networks that this node is on too.
std::vector<Detour> detours(const Record& record, const Peer& peer, const std::string& failed)
{
    std::vector<Detour> found;
    for (const Interface& theirs : *peer.interfaces)
        for (const net::Cidr& address : net::addresses_of(theirs)) {
            const auto own = net::address_within(record.network.interfaces, address);
            if (own && net::reaches_other_hosts(theirs) && address.address.text() != failed)
                found.push_back({address.address.text(), theirs.name, address.network(),
                                 net::find_holder(record.network.interfaces, *own)->name});
        }
    const std::string pinned = record.network.pinning ? record.network.pinning->cidr : "";
    std::stable_partition(found.begin(), found.end(),
                          [&](const Detour& detour) { return detour.network == pinned; });
    found.resize(std::min<std::size_t>(found.size(), 3));
    return found;
}

std::string driver_name(const Record& record)
{
    const std::string& driver = record.submission->driver;
    const bool is_session = contains_any(driver, {"sshd", "tmux", "screen", "systemd", "login", "cron"});
    return driver.empty() || is_session ? "the driver" : format("the driver ({})", driver);
}

void advise_on_submit_host(const Record& record, const Peer& peer, const Connection& connection,
                           Finding& finding)
{
    if (connection.error == ECONNREFUSED)
        finding.advice.push_back(format("Check that {} still runs on {}, and listens on {}.",
                                        driver_name(record), peer.host,
                                        net::endpoint(connection.address, connection.port)));
    const auto others = detours(record, peer, connection.address);
    for (const Detour& detour : others)
        finding.advice.push_back(
            format("Have {} give its workers {}, which is {} on {}. `swhy addr {}` prints that "
                   "address.",
                   driver_name(record), net::endpoint(detour.address, connection.port), detour.interface,
                   peer.host, detour.network));
    if (others.empty())
        finding.advice.push_back(
            format("{} shares no other network with {}. Run the driver inside a job, or ask the "
                   "admins which ports are open.",
                   peer.host, record.key.node));
    else
        finding.advice.emplace_back(
            "--netif cannot help: the driver chose the address before the job began.");
}

void advise_on_node(const Story& story, const Record& record, const Peer& peer, const Connection& connection,
                    Finding& finding)
{
    const auto listens = [&](const Record* other) {
        return other->key.node == peer.host &&
               std::any_of(other->network.listeners.begin(), other->network.listeners.end(),
                           [&](const Listener& listener) { return listener.port == connection.port; });
    };
    if (connection.error == ECONNREFUSED) {
        if (std::none_of(story.records.begin(), story.records.end(), listens)) {
            finding.advice.push_back(
                format("Nothing was seen to listen on port {} of {}. Check the port, and have "
                       "clients wait for the server to start.",
                       connection.port, peer.host));
            return;
        }
        finding.advice.push_back(
            format("The job did listen on that port of {}: too late, or on another address. Have "
                   "the server bind $SWHY_ADDR, and its clients retry.",
                   peer.host));
    }
    const auto others = detours(record, peer, connection.address);
    if (others.empty()) {
        finding.advice.push_back(
            format("{} and {} share no other network. Ask the admins which ports are open.", record.key.node,
                   peer.host));
        return;
    }
    const Detour& detour = others[0];
    if (record.network.pinning && record.network.pinning->cidr == detour.network)
        finding.advice.push_back(
            format("The program chose that address itself, though the job is pinned to {}. Give "
                   "it $SWHY_FIRST_ADDR or $SWHY_ADDR in place of a host name; {} is {} there.",
                   detour.network, peer.host, detour.address));
    else
        finding.advice.push_back(
            format("--netif={}: both nodes are on it too ({} on {}, and {} is {}). `swhy check` "
                   "tests each network.",
                   detour.network, detour.own_interface, record.key.node, peer.host, detour.address));
}

void advise_on_stranger(const Record& record, const net::Address& address, Finding& finding)
{
    bool on_link = false;
    Strings others;
    for (const Interface& interface : record.network.interfaces)
        if (net::reaches_other_hosts(interface)) {
            const auto own = net::addresses_of(interface);
            if (std::any_of(own.begin(), own.end(),
                            [&](const net::Cidr& cidr) { return cidr.contains(address); }))
                on_link = true;
            else
                others.push_back(format("{} ({})", own[0].network(), interface.name));
        }
    if (on_link && !others.empty())
        finding.advice.push_back(
            format("Check that the server runs, or dial its address on {}. `swhy check` tests "
                   "each network.",
                   join(others, " or ")));
    else if (on_link)
        finding.advice.emplace_back(
            "Check that the server runs, and ask the admins whether its port is open.");
    else
        finding.advice.emplace_back(
            "That address is on none of the node's networks, and nodes often cannot reach "
            "beyond them. Fetch what you need before the job, or ask for the site's proxy.");
}

} // namespace

std::vector<std::uint16_t> ports_in(std::string_view text)
{
    constexpr const char* digits = "0123456789";
    std::vector<std::uint16_t> ports;
    for (std::size_t start = text.find_first_of(digits), end = 0; start != text.npos;
         start = text.find_first_of(digits, end)) {
        end = std::min(text.find_first_not_of(digits, start), text.size());
        const auto port = parse_integer<std::uint16_t>(text.substr(start, end - start));
        const std::string before = lower(text.substr(0, start));
        const std::string_view word =
            std::string_view(before).substr(0, before.find_last_not_of(" :='\"") + 1);
        // In "server.cpp:436" a colon leads to a line's number, and ports are rarely that low.
        const bool after_host = (before.ends_with(':') || before.ends_with("', ")) && port >= 1024;
        if (port && *port != 0 && (word.ends_with("port") || after_host))
            ports.push_back(*port);
    }
    return ports;
}

std::optional<Connection> endpoint_in_logs(const Story& story)
{
    for (const LogTail& log : story.evidence.logs)
        for (std::size_t index = log.lines.size(); index-- > closing_start(log);) {
            const std::string_view line = log.lines[index];
            for (std::size_t start = line.find_first_of("123456789"), end = 0; start != line.npos;
                 start = line.find_first_of("123456789", end)) {
                end = std::min(line.find_first_not_of("0123456789.", start), line.size());
                const auto address = net::parse_address(line.substr(start, end - start));
                if (const auto ports = address ? ports_in(line.substr(end)) : std::vector<std::uint16_t>();
                    !ports.empty())
                    return Connection{.address = address->text(), .port = ports[0]};
            }
        }
    return std::nullopt;
}

bool is_submit_host(const Record& record, const std::string& address)
{
    const auto parsed = net::parse_address(address);
    return parsed && record.submission && net::find_holder(record.submission->interfaces, *parsed) &&
           !net::find_holder(record.network.interfaces, *parsed) && !parsed->is_loopback();
}

std::string owner_of(const Story& story, const Record& record, const std::string& address)
{
    const Peer peer = find_peer(story, record, address);
    return peer.host.empty() ? ""
                             : format(" ({}{})", peer.host, peer.submit_host ? ", where you submitted" : "");
}

std::string attempt_sentence(const Story& story, const Record& record, const Connection& connection)
{
    const std::string who =
        format("{} on {}", connection.program.empty() ? "A process" : connection.program, record.key.node);
    const std::string whom = net::endpoint(connection.address, connection.port) +
                             owner_of(story, record, connection.address) +
                             (connection.interface.empty() ? "" : " through " + connection.interface);
    const Seconds end = record.activity.seen_at > 0 ? record.activity.seen_at : record.elapsed;
    if (connection.pending_since && connection.error == 0)
        return format("{} dialled {} {}, and had no answer in {}.", who, whom,
                      when(record, connection.first_failed.value_or(*connection.pending_since)),
                      format_duration(
                          std::max(0.0, end - connection.first_failed.value_or(*connection.pending_since))));
    const char* error = connection.error == 0 ? "no answer" : strerrordesc_np(connection.error);
    const std::string reason = lower(error ? error : "an unknown error");
    const Seconds last = connection.last_failed.value_or(end);
    if (connection.failures > 1)
        return format("{} dialled {} {} times in {}, last {}: {}.", who, whom, connection.failures,
                      format_duration(last - connection.first_failed.value_or(last)), when(record, last),
                      reason);
    return format("{} dialled {} {}: {}.", who, whom, when(record, last), reason);
}

void advise_on_connection(const Story& story, const Record& record, const Connection& connection,
                          Finding& finding)
{
    const auto address = net::parse_address(connection.address);
    if (!address)
        return;
    const Peer peer = find_peer(story, record, connection.address);
    if (address->is_loopback())
        finding.advice.push_back(
            format("{} is {} itself. If the server runs on another host, dial that host's address: "
                   "`swhy addr` there, or $SWHY_FIRST_ADDR in a job with --netif.",
                   connection.address, record.key.node));
    else if (peer.submit_host)
        advise_on_submit_host(record, peer, connection, finding);
    else if (peer.interfaces)
        advise_on_node(story, record, peer, connection, finding);
    else
        advise_on_stranger(record, *address, finding);
}

} // namespace swhy::rules
