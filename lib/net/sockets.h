// The TCP connections of this network namespace, from the kernel's sock_diag.
#pragma once

#include "base/text.h"

namespace swhy::net {

struct TcpSocket {
    std::uint64_t inode = 0;
    enum class State { connecting, established, other } state = State::other;
    std::string local_address, remote_address;
    std::uint16_t local_port = 0, remote_port = 0;
    Bytes bytes = 0; // Received, and sent and acknowledged.
};

// IPv4 and IPv6, without listeners and sockets in TIME_WAIT.
std::vector<TcpSocket> list_tcp_sockets();

} // namespace swhy::net
