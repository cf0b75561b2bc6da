#include "net/netlink.h"

#include <cstdlib>
#include <netlink/netlink.h>
#include <netlink/socket.h>

namespace swhy::net {

Netlink::Netlink(int protocol) : socket_(nl_socket_alloc())
{
    if (!socket_)
        return;
    // The kernel's largest batch, so that no read needs a peek before it.
    nl_socket_set_msg_buf_size(socket_, 32768);
    nl_socket_disable_msg_peek(socket_);
    nl_socket_disable_auto_ack(socket_);
    // The kernel answers within the call that asks or reads, so there is never anything to wait for.
    if (nl_connect(socket_, protocol) < 0 || nl_socket_set_nonblocking(socket_) < 0) {
        nl_socket_free(socket_);
        socket_ = nullptr;
    }
}

Netlink::~Netlink()
{
    nl_socket_free(socket_);
}

void Netlink::exchange(int type, int flags, void* request, std::size_t size, const Handler& on_reply)
{
    if (!socket_ || nl_send_simple(socket_, type, flags, request, size) < 0)
        return;
    for (bool more = true; more;) {
        sockaddr_nl sender{};
        unsigned char* batch = nullptr;
        int left = nl_recv(socket_, &sender, &batch, nullptr);
        if (left <= 0)
            return;
        for (auto* reply = reinterpret_cast<nlmsghdr*>(batch); more && nlmsg_ok(reply, left);
             reply = nlmsg_next(reply, &left)) {
            const bool last = reply->nlmsg_type == NLMSG_DONE || reply->nlmsg_type == NLMSG_ERROR;
            if (!last)
                on_reply(reply);
            more = !last && (reply->nlmsg_flags & NLM_F_MULTI);
        }
        std::free(batch);
    }
}

} // namespace swhy::net
