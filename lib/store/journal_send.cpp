#include "store/journal_send.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <endian.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace swhy::journal {
namespace {

constexpr sockaddr_un address{AF_UNIX, "/run/systemd/journal/socket"};
// Well within a socket's default buffer. A longer entry travels as a file.
constexpr std::size_t longest_datagram = 64 * kibibyte;

// journald reads a file only if it can no longer change.
Fd sealed_file(std::string_view bytes)
{
    Fd file(memfd_create("swhy-entry", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (!file || !write_all(file.get(), bytes) ||
        fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE | F_SEAL_SEAL) != 0)
        return {};
    return file;
}

class Attachments {
public:
    template <class T>
    void add(msghdr& message, int type, const T& value)
    {
        const cmsghdr header{CMSG_LEN(sizeof value), SOL_SOCKET, type};
        char* place = bytes_ + message.msg_controllen;
        std::memcpy(place, &header, sizeof header);
        std::memcpy(place + CMSG_LEN(0), &value, sizeof value);
        message.msg_control = bytes_;
        message.msg_controllen += CMSG_SPACE(sizeof value);
    }

private:
    alignas(cmsghdr) char bytes_[CMSG_SPACE(sizeof(ucred)) + CMSG_SPACE(sizeof(int))] = {};
};

Fd make_socket(const Deadline& deadline)
{
    Fd made(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    // To the kernel, no time at all means no limit.
    const timespec left = to_timespec(std::max(deadline.left(), 0.001));
    const timeval patience{left.tv_sec, left.tv_nsec / 1000};
    if (!made || setsockopt(made.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0)
        return {};
    return made;
}

} // namespace

bool present()
{
    return access(address.sun_path, F_OK) == 0;
}

Status check_listener()
{
    const Fd probe(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    if (probe && connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
        return Done{};
    return system_error(address.sun_path);
}

std::string encode_entry(const Strings& fields)
{
    std::string entry;
    for (const std::string_view field : fields) {
        if (contains(field, "\n")) {
            const std::size_t equals = field.find('=');
            const std::string_view value = field.substr(equals + 1);
            const std::uint64_t size = htole64(value.size());
            entry.append(field.substr(0, equals)).append("\n");
            entry.append(reinterpret_cast<const char*>(&size), sizeof size).append(value);
        }
        else
            entry += field;
        entry += '\n';
    }
    return entry;
}

Status send(const Identity& owner, const Strings& fields, const Deadline& deadline)
{
    std::string entry = encode_entry(fields);
    iovec body{entry.data(), entry.size()};
    msghdr message{const_cast<sockaddr_un*>(&address), sizeof address, &body, 1};
    Attachments attachments;
    attachments.add(message, SCM_CREDENTIALS, ucred{getpid(), owner.uid, owner.gid});
    Fd file;
    if (entry.size() > longest_datagram) {
        file = sealed_file(entry);
        if (!file)
            return system_error("cannot hold a long entry");
        attachments.add(message, SCM_RIGHTS, file.get());
        message.msg_iovlen = 0;
    }
    const Fd socket = make_socket(deadline);
    if (socket && sendmsg(socket.get(), &message, MSG_NOSIGNAL) >= 0)
        return Done{};
    return errno == EAGAIN ? Error{"the journal does not answer", errno} : system_error(address.sun_path);
}

} // namespace swhy::journal
