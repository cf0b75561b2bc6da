#include "net/dialer.h"

#include "base/format.h"
#include "net/address.h"

#include <cerrno>
#include <cstring>
#include <netinet/in.h>
#include <sys/socket.h>

namespace swhy::net {
namespace {

constexpr std::size_t most_at_once = 256; // Well under the usual limit of open files.
constexpr int socket_type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;

union SocketAddress {
    sockaddr_in6 v6;
    sockaddr_in v4;
    sockaddr any;
};

SocketAddress socket_address(const Address& address, std::uint16_t port)
{
    SocketAddress result{};
    result.any.sa_family = address.family();
    (address.v6 ? result.v6.sin6_port : result.v4.sin_port) = htons(port);
    std::memcpy(address.v6 ? static_cast<void*>(&result.v6.sin6_addr) : &result.v4.sin_addr,
                address.bytes.data(), address.bits() / 8);
    return result;
}

std::string last_error()
{
    return lower(strerrordesc_np(errno));
}

} // namespace

Result<Dialer> Dialer::open(std::string token, std::string name)
{
    Dialer dialer;
    dialer.token_ = std::move(token);
    dialer.name_ = std::move(name);
    for (const bool v6 : {true, false}) {
        const Address anywhere{v6};
        SocketAddress address = socket_address(anywhere, 0);
        socklen_t size = sizeof address;
        const int off = 0;
        dialer.listener_ = Fd(socket(anywhere.family(), socket_type, 0));
        const int fd = dialer.listener_.get();
        if (fd >= 0 && (!v6 || setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off) == 0) &&
            bind(fd, &address.any, size) == 0 && listen(fd, SOMAXCONN) == 0 &&
            getsockname(fd, &address.any, &size) == 0) {
            dialer.port_ = ntohs(v6 ? address.v6.sin6_port : address.v4.sin_port);
            return dialer;
        }
    }
    return system_error("cannot listen on a TCP port");
}

std::string Dialer::greeting(const std::string& name) const
{
    return format("swhy check {} {}\n", token_, name);
}

void Dialer::dial(const std::vector<Call>& calls)
{
    waiting_.insert(waiting_.end(), calls.begin(), calls.end());
}

void Dialer::start(Call call)
{
    const auto address = parse_address(call.address);
    if (!address) {
        call.error = "not an address";
        finished_.push_back(std::move(call));
        return;
    }
    const SocketAddress target = socket_address(*address, call.port);
    Fd fd(socket(address->family(), socket_type, 0));
    if (fd && (connect(fd.get(), &target.any, sizeof target) == 0 || errno == EINPROGRESS))
        active_.push_back({std::move(call), std::move(fd)});
    else {
        call.error = last_error();
        finished_.push_back(std::move(call));
    }
}

void Dialer::answer()
{
    const std::string text = greeting(name_);
    for (std::size_t count = 0; count < most_at_once; ++count) {
        const Fd caller(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
        if (!caller)
            return;
        send(caller.get(), text.data(), text.size(), MSG_NOSIGNAL);
    }
}

// Returns whether the call is over. A connection alone proves little: another host may have that address.
bool Dialer::advance(Active& active, bool ready)
{
    const std::string expected = greeting(active.call.to);
    if (ready) {
        char block[256];
        const ssize_t count = recv(active.socket.get(), block, sizeof block, 0);
        if (count < 0 && errno != EAGAIN && errno != EINTR) {
            active.call.error = last_error();
            return true;
        }
        active.heard.append(block, count > 0 ? count : 0);
        if (active.heard == expected)
            return true;
        if (count == 0 || !expected.starts_with(active.heard)) {
            active.call.error = "something else answered";
            return true;
        }
    }
    if (active.deadline.passed())
        active.call.error = "no answer in " + format_duration(dial_timeout);
    return !active.call.error.empty();
}

void Dialer::turn(std::vector<pollfd>& callers)
{
    for (; !waiting_.empty() && active_.size() < most_at_once; waiting_.pop_front())
        start(std::move(waiting_.front()));

    std::vector<pollfd> watched = callers;
    watched.push_back({listener_.get(), POLLIN, 0});
    for (const Active& active : active_)
        watched.push_back({active.socket.get(), POLLIN, 0});
    poll(watched.data(), watched.size(), 100);

    auto event = watched.begin();
    for (pollfd& caller : callers)
        caller = *event++;
    if ((event++)->revents)
        answer();
    std::vector<Active> unfinished;
    for (Active& active : active_)
        if (advance(active, (event++)->revents != 0))
            finished_.push_back(std::move(active.call));
        else
            unfinished.push_back(std::move(active));
    active_ = std::move(unfinished);
}

} // namespace swhy::net
