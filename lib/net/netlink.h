// Questions to the kernel through libnl's core. Merely loading libnl-route would slow every launch.
#pragma once

#include <functional>
#include <netlink/attr.h>
#include <netlink/msg.h>

namespace swhy::net {

class Netlink {
public:
    using Handler = std::function<void(nlmsghdr*)>;

    explicit Netlink(int protocol);
    Netlink(const Netlink&) = delete;
    ~Netlink();

    // Hands over each reply. A request that fails has none.
    void exchange(int type, int flags, void* request, std::size_t size, const Handler& on_reply);

    template <class Request>
    void dump(int type, Request request, const Handler& on_reply)
    {
        exchange(type, NLM_F_DUMP, &request, sizeof request, on_reply);
    }

private:
    nl_sock* socket_;
};

} // namespace swhy::net
