// The reasoning of `swhy check`: who dials whom, and what the results mean. It opens no socket.
#pragma once

#include "diagnose/verdict.h"
#include "record/network.h"

namespace swhy::net {

struct Host {
    std::string name;
    std::uint16_t port = 0;
    std::vector<Interface> interfaces; // Those worth trying, best first.
    std::string pinned;                // SWHY_CIDR, where --netif or a default applied.
};

struct Call {
    std::string to;
    std::string address;
    std::uint16_t port = 0;
    std::string error; // Empty: it worked.
};

// The submit host comes first, then the nodes. Each has the calls that it is to make, or has made.
struct Survey {
    std::vector<Host> hosts;
    std::vector<std::vector<Call>> calls;
};

struct Reach {
    std::uint32_t tried = 0;
    std::uint32_t failed = 0;
    std::string from; // Hostlists of the calls that failed, like the next.
    std::string to;
    std::string error;   // The commonest.
    std::string cut_off; // Hosts that no call reached, where they account for every failure.

    bool works() const { return tried > 0 && failed == 0; }
};

struct NetworkReport {
    Strings subnets;    // More than one where the network is routed.
    Strings interfaces; // "ens5 on n[1-2]"
    std::string absent; // The nodes that are not on it.
    std::string submit_address;
    Reach between_nodes;
    Reach to_submit_host;
    Reach from_submit_host;
};

struct SurveyReport {
    std::vector<NetworkReport> networks;
    std::string netif;          // The SPEC to use; empty if no network works.
    std::string driver_address; // The submit host's, for workers to dial.
    std::string driver_netif;   // What `swhy addr` needs to print it.
    std::vector<Finding> findings;
};

// Each node dials its two neighbours in a ring and the submit host, which dials each node: on every network,
// four calls for each node.
Survey plan_survey(std::vector<Host> hosts);
SurveyReport judge_survey(const Survey& survey);

void describe(Fields& field, Host& host);
void describe(Fields& field, Call& call);
void describe(Fields& field, Reach& reach);
void describe(Fields& field, NetworkReport& network);

} // namespace swhy::net
