#include "net/sockets.h"

#include "net/address.h"
#include "net/netlink.h"

#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

namespace swhy::net {
namespace {

// The start of the kernel's tcp_info. glibc's copy ends before the counters.
struct Counters {
    std::uint8_t earlier_fields[120];
    std::uint64_t acknowledged;
    std::uint64_t received;
};

TcpSocket read_socket(const Reply<inet_diag_msg>& reply)
{
    const inet_diag_msg& message = reply.header;
    TcpSocket socket;
    socket.inode = message.idiag_inode;
    if (message.idiag_state == TCP_SYN_SENT)
        socket.state = TcpSocket::State::connecting;
    else if (message.idiag_state == TCP_ESTABLISHED)
        socket.state = TcpSocket::State::established;
    socket.local_address = make_address(message.idiag_family, message.id.idiag_src).text();
    socket.remote_address = make_address(message.idiag_family, message.id.idiag_dst).text();
    socket.local_port = ntohs(message.id.idiag_sport);
    socket.remote_port = ntohs(message.id.idiag_dport);
    const auto counters = from_bytes<Counters>(reply[INET_DIAG_INFO]);
    socket.bytes = counters.received + counters.acknowledged;
    return socket;
}

} // namespace

std::vector<TcpSocket> list_tcp_sockets()
{
    constexpr std::uint32_t unwanted =
        1U << TCP_SYN_RECV | 1U << TCP_TIME_WAIT | 1U << TCP_CLOSE | 1U << TCP_LISTEN;
    constexpr std::uint32_t all_states = 0xfff;
    const Netlink kernel(NETLINK_SOCK_DIAG);
    std::vector<TcpSocket> sockets;
    for (const std::uint8_t family : {AF_INET, AF_INET6}) {
        const inet_diag_req_v2 request{.sdiag_family = family,
                                       .sdiag_protocol = IPPROTO_TCP,
                                       .idiag_ext = 1 << (INET_DIAG_INFO - 1),
                                       .idiag_states = all_states & ~unwanted};
        kernel.dump(SOCK_DIAG_BY_FAMILY, request, [&](std::string_view reply) {
            sockets.push_back(read_socket(Reply<inet_diag_msg>(reply)));
        });
    }
    return sockets;
}

} // namespace swhy::net
