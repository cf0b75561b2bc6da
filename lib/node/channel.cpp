#include "node/channel.h"

#include "base/json.h"

#include <cerrno>
#include <cstring>
#include <poll.h>
#include <sys/socket.h>

namespace swhy::node {

static void describe(Fields& field, FirstTask& task)
{
    field("node", task.node)("restart", task.restart)("work_dir", task.work_dir)("output", task.output);
    field("error_output", task.error_output)("runtime", task.runtime)("warnings", task.warnings);
    field("refusal", task.refusal);
}

static void describe(Fields& field, Message& message)
{
    field("tasks", message.tasks)("cgroups", message.cgroups);
    field("first_task", message.first_task)("ended", message.ended)("exit", message.exit);
}

namespace {

constexpr std::size_t largest_message = mebibyte;

struct Attachment {
    alignas(cmsghdr) char bytes[CMSG_SPACE(sizeof(int))] = {};
};

} // namespace

Result<std::pair<Channel, Channel>> Channel::make_pair()
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) != 0)
        return system_error("cannot make a socket pair");
    // Room for every task's end, should the watcher be busy.
    const int room = 2 * largest_message;
    setsockopt(ends[0], SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof room);
    return std::pair(Channel(Fd(ends[0])), Channel(Fd(ends[1])));
}

bool Channel::send(const Message& message, int attached) const
{
    std::string text = encode_json(message);
    iovec body{text.data(), text.size()};
    msghdr header{.msg_iov = &body, .msg_iovlen = 1};
    Attachment attachment;
    if (attached >= 0) {
        header.msg_control = attachment.bytes;
        header.msg_controllen = sizeof attachment.bytes;
        cmsghdr* control = CMSG_FIRSTHDR(&header);
        *control = {CMSG_LEN(sizeof attached), SOL_SOCKET, SCM_RIGHTS};
        std::memcpy(CMSG_DATA(control), &attached, sizeof attached);
    }
    return text.size() <= largest_message && sendmsg(socket_.get(), &header, MSG_NOSIGNAL) > 0;
}

void Channel::reply(Reply reply) const
{
    ::send(socket_.get(), &reply, 1, MSG_NOSIGNAL);
}

std::optional<Reply> Channel::await_reply(const Deadline& deadline) const
{
    Reply reply{};
    for (pollfd ready{socket_.get(), POLLIN, 0}; socket_; poll(&ready, 1, deadline.milliseconds())) {
        const ssize_t size = recv(socket_.get(), &reply, 1, 0);
        if (size == 1)
            return reply;
        if (size == 0 || (errno != EAGAIN && errno != EINTR) || deadline.passed())
            break;
    }
    return std::nullopt;
}

std::optional<Message> Channel::receive(Fd* attached)
{
    while (socket_) {
        const ssize_t size = recv(socket_.get(), nullptr, 0, MSG_PEEK | MSG_TRUNC);
        // The other end left a reply unread when it closed; its messages are still there to take.
        if (size < 0 && errno == ECONNRESET)
            continue;
        if (size < 0 && (errno == EAGAIN || errno == EINTR))
            break;
        if (size <= 0) {
            socket_.reset();
            break;
        }
        std::string text(std::min(static_cast<std::size_t>(size), largest_message), '\0');
        iovec body{text.data(), text.size()};
        Attachment attachment;
        msghdr header{.msg_iov = &body,
                      .msg_iovlen = 1,
                      .msg_control = attachment.bytes,
                      .msg_controllen = attached ? sizeof attachment.bytes : 0};
        if (recvmsg(socket_.get(), &header, MSG_CMSG_CLOEXEC) <= 0)
            continue;
        if (const cmsghdr* control = CMSG_FIRSTHDR(&header);
            attached && control && control->cmsg_type == SCM_RIGHTS) {
            int number = -1;
            std::memcpy(&number, CMSG_DATA(control), sizeof number);
            *attached = Fd(number);
        }
        return decode<Message>(parse_json(text).value_or({})).value_or({});
    }
    return std::nullopt;
}

} // namespace swhy::node
