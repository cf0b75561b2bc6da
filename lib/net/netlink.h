// Questions to the kernel, with its own headers only: loading libnl would slow every launch.
#pragma once

#include "base/file.h"

#include <algorithm>
#include <functional>
#include <linux/netlink.h>

namespace swhy::net {

// The value of the attribute of this type; empty if there is none.
std::string_view find_attribute(std::string_view attributes, int type);

// Zeros stand for what `bytes` is too short to hold.
template <class T>
T from_bytes(std::string_view bytes)
{
    T value{};
    bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
}

template <class Header>
struct Reply {
    explicit Reply(std::string_view bytes)
        : header(from_bytes<Header>(bytes)),
          attributes(bytes.substr(std::min(bytes.size(), NLMSG_ALIGN(sizeof header))))
    {
    }
    std::string_view operator[](int type) const { return find_attribute(attributes, type); }

    Header header;
    std::string_view attributes;
};

class Netlink {
public:
    using Handler = std::function<void(std::string_view)>;

    explicit Netlink(int protocol);

    // Hands over each reply. A request that fails has none.
    void exchange(int type, int flags, const void* request, std::size_t size, const Handler& on_reply) const;

    template <class Request>
    void dump(int type, const Request& request, const Handler& on_reply) const
    {
        exchange(type, NLM_F_DUMP, &request, sizeof request, on_reply);
    }

private:
    Fd socket_;
};

} // namespace swhy::net
