#include "net/netlink.h"

#include <sys/socket.h>

namespace swhy::net {
namespace {

// Takes an item of `size` bytes off the front, with its padding, and gives what follows its header.
std::string_view take_item(std::string_view& bytes, std::size_t size, std::size_t header_size)
{
    if (size < header_size || size > bytes.size()) {
        bytes = {};
        return {};
    }
    const std::string_view body = bytes.substr(header_size, size - header_size);
    bytes.remove_prefix(std::min(bytes.size(), NLMSG_ALIGN(size)));
    return body;
}

} // namespace

std::string_view find_attribute(std::string_view attributes, int type)
{
    while (!attributes.empty()) {
        const auto header = from_bytes<nlattr>(attributes);
        const std::string_view value = take_item(attributes, header.nla_len, sizeof header);
        if ((header.nla_type & NLA_TYPE_MASK) == type)
            return value;
    }
    return {};
}

// The kernel answers within the call that asks or reads, so there is never anything to wait for.
Netlink::Netlink(int protocol)
    : socket_(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol))
{
}

void Netlink::exchange(int type, int flags, const void* request, std::size_t size,
                       const Handler& on_reply) const
{
    const nlmsghdr question{static_cast<std::uint32_t>(NLMSG_LENGTH(size)), static_cast<std::uint16_t>(type),
                            static_cast<std::uint16_t>(NLM_F_REQUEST | flags)};
    std::string message(reinterpret_cast<const char*>(&question), sizeof question);
    message.append(static_cast<const char*>(request), size);
    if (send(socket_.get(), message.data(), message.size(), 0) < 0)
        return;
    char block[32 * kibibyte]; // The kernel's largest batch.
    for (;;) {
        sockaddr_nl sender{};
        socklen_t sender_size = sizeof sender;
        const ssize_t count = recvfrom(socket_.get(), block, sizeof block, 0,
                                       reinterpret_cast<sockaddr*>(&sender), &sender_size);
        if (count <= 0)
            return;
        if (sender.nl_pid != 0) // Not the kernel.
            continue;
        for (std::string_view batch(block, static_cast<std::size_t>(count)); !batch.empty();) {
            const auto header = from_bytes<nlmsghdr>(batch);
            if (header.nlmsg_type == NLMSG_DONE || header.nlmsg_type == NLMSG_ERROR)
                return;
            on_reply(take_item(batch, header.nlmsg_len, sizeof header));
            if (!(header.nlmsg_flags & NLM_F_MULTI))
                return;
        }
    }
}

} // namespace swhy::net
