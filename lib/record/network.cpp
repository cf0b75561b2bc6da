#include "record/network.h"

namespace swhy {

void describe(Fields& field, Interface& interface)
{
    field("name", interface.name)("addresses", interface.addresses)("up", interface.up);
    field("master", interface.master);
}

void describe(Fields& field, Pinning& pinning)
{
    field("spec", pinning.spec)("interface", pinning.interface)("address", pinning.address);
    field("cidr", pinning.cidr)("source", pinning.source)("why", pinning.why);
}

void describe(Fields& field, Connection& connection)
{
    field("address", connection.address)("port", connection.port)("local_address", connection.local_address);
    field("interface", connection.interface)("program", connection.program)("pid", connection.pid);
    field("failures", connection.failures)("error", connection.error);
    field("first_failed", connection.first_failed)("last_failed", connection.last_failed);
    field("last_connected", connection.last_connected)("pending_since", connection.pending_since);
    field("peer_closed", connection.peer_closed)("connected_elsewhere", connection.connected_elsewhere);
}

void describe(Fields& field, Listener& listener)
{
    field("port", listener.port)("program", listener.program)("pid", listener.pid)("at", listener.at);
}

void describe(Fields& field, NetworkFacts& network)
{
    field("interfaces", network.interfaces)("pinning", network.pinning)("connections", network.connections);
    field("listeners", network.listeners);
}

} // namespace swhy
