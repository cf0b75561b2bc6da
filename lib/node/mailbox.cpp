#include "node/mailbox.h"

#include "base/format.h"

#include <algorithm>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

namespace swhy::node {
namespace {

std::string socket_path(const std::string& folder)
{
    return format("{}/swhy-{}.socket", folder, host_name());
}

sockaddr_un address_of(const std::string& path)
{
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    return address;
}

Fd make_socket()
{
    return Fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

std::size_t next_size(const Fd& socket)
{
    return static_cast<std::size_t>(
        std::max<ssize_t>(recv(socket.get(), nullptr, 0, MSG_PEEK | MSG_TRUNC), 0));
}

} // namespace

bool send_to_courier(std::string_view text, const std::string& folder)
{
    const sockaddr_un address = address_of(socket_path(folder));
    return sendto(make_socket().get(), text.data(), text.size(), MSG_NOSIGNAL,
                  reinterpret_cast<const sockaddr*>(&address), sizeof address) > 0;
}

Mailbox::Mailbox(std::string path, Fd lock, Fd socket)
    : path_(std::move(path)), lock_(std::move(lock)), socket_(std::move(socket))
{
}

std::optional<Mailbox> Mailbox::open(const std::string& folder)
{
    std::string path = socket_path(folder);
    auto lock = open_file(path + ".lock", O_RDWR | O_CREAT | O_NOFOLLOW);
    if (!lock || flock(lock->get(), LOCK_EX | LOCK_NB) != 0)
        return std::nullopt;
    unlink(path.c_str()); // A courier that was killed leaves it.
    Fd socket = make_socket();
    const sockaddr_un address = address_of(path);
    // A message names the user to publish as, so nobody else may send one. The file takes this mode.
    if (fchmod(socket.get(), 0600) != 0 ||
        bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
        return std::nullopt;
    return Mailbox(std::move(path), std::move(*lock), std::move(socket));
}

bool Mailbox::await(const Deadline& deadline) const
{
    pollfd ready{socket_.get(), POLLIN, 0};
    // Once closed, it polls as readable even when empty.
    return poll(&ready, 1, deadline.milliseconds()) > 0 && next_size(socket_) > 0;
}

std::string Mailbox::take() const
{
    std::string text(next_size(socket_), '\0');
    recv(socket_.get(), text.data(), text.size(), 0);
    return text;
}

void Mailbox::close()
{
    unlink(path_.c_str());
    // Also for a sender that has found the file already.
    shutdown(socket_.get(), SHUT_RD);
    lock_.reset();
}

} // namespace swhy::node
