// What a record says of interfaces and connections.
#pragma once

#include "base/fields.h"

namespace swhy {

struct Interface {
    std::string name;
    Strings addresses;  // Each "198.51.100.3/24".
    bool up = false;    // And it has a carrier.
    std::string master; // The bond or bridge that it is part of.
};

// What --netif came to on this node.
struct Pinning {
    std::string spec;
    std::string interface; // Empty where nothing matched.
    std::string address;
    std::string cidr;
    std::string source; // "option", "variable" or "site"
    std::string why;    // How `auto` chose.
};

// The step's TCP connections to one address and port, kept only once one failed, hung or was lost.
struct Connection {
    std::string address;
    std::uint16_t port = 0;
    std::string local_address;
    std::string interface; // The one that the route used.
    std::string program;
    std::int32_t pid = 0;
    std::uint32_t failures = 0;
    int error = 0; // The errno of the last failure; 0 if the caller gave up waiting.
    std::optional<Seconds> first_failed;
    std::optional<Seconds> last_failed;
    std::optional<Seconds> last_connected; // Later than last_failed: the retry worked.
    std::optional<Seconds> pending_since;  // Still unanswered at the last look before the step ended.
    std::optional<Seconds> peer_closed;    // The last time that the other side closed or reset it first.
    // The last time that the same process reached the same port at another address, as a client with a list
    // does.
    std::optional<Seconds> connected_elsewhere;
};

struct Listener {
    std::uint16_t port = 0;
    std::string program;
    std::int32_t pid = 0;
    Seconds at = 0;
};

struct NetworkFacts {
    std::vector<Interface> interfaces; // The node's.
    std::optional<Pinning> pinning;
    std::vector<Connection> connections;
    std::vector<Listener> listeners; // Ports that the step's processes listened on, from the tracer.
};

void describe(Fields& field, Interface& interface);
void describe(Fields& field, Pinning& pinning);
void describe(Fields& field, Connection& connection);
void describe(Fields& field, Listener& listener);
void describe(Fields& field, NetworkFacts& network);

} // namespace swhy
