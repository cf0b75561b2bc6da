#include "store/access.h"

#include "base/format.h"

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

namespace swhy::store {
namespace {

constexpr std::size_t entry_size = 16 * kibibyte;
constexpr int child_channel = 3;

// An errno value, with a descriptor where it is 0.
struct Handover {
    Handover() = default;
    Handover(const Handover&) = delete;

    int error = 0;
    iovec body{&error, sizeof error};
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
    msghdr message{
        .msg_iov = &body, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
};

// In the child of a process that may have threads: system calls alone.
[[noreturn]] void serve_paths()
{
    char path[PATH_MAX + 1];
    for (ssize_t length = 0; (length = recv(child_channel, path, PATH_MAX, 0)) > 0;) {
        path[length] = '\0';
        forget_absence(path);
        const Fd file(open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY));
        const int number = file.get();
        Handover reply;
        if (file) {
            cmsghdr* header = CMSG_FIRSTHDR(&reply.message);
            *header = {
                .cmsg_len = CMSG_LEN(sizeof number), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
            std::memcpy(CMSG_DATA(header), &number, sizeof number);
        }
        else {
            reply.error = errno;
            reply.message.msg_controllen = 0;
        }
        sendmsg(child_channel, &reply.message, MSG_NOSIGNAL);
    }
    _exit(0);
}

} // namespace

std::string user_name(std::uint32_t user)
{
    passwd entry{};
    passwd* found = nullptr;
    std::string buffer(entry_size, '\0');
    getpwuid_r(user, &entry, buffer.data(), buffer.size(), &found);
    return found ? found->pw_name : std::to_string(user);
}

std::optional<std::uint32_t> find_user(const std::string& name_or_id)
{
    passwd entry{};
    passwd* found = nullptr;
    std::string buffer(entry_size, '\0');
    getpwnam_r(name_or_id.c_str(), &entry, buffer.data(), buffer.size(), &found);
    return found ? found->pw_uid : parse_integer<std::uint32_t>(name_or_id);
}

std::optional<Identity> identity_of(std::uint32_t user)
{
    passwd entry{};
    passwd* found = nullptr;
    std::string buffer(entry_size, '\0');
    getpwuid_r(user, &entry, buffer.data(), buffer.size(), &found);
    if (!found)
        return std::nullopt;
    int count = 4096;
    Identity identity{user, found->pw_gid, std::vector<gid_t>(count)};
    const bool listed = getgrouplist(found->pw_name, found->pw_gid, identity.groups.data(), &count) >= 0;
    identity.groups.resize(listed ? count : 0);
    return identity;
}

std::optional<gid_t> find_group(const std::string& name_or_id)
{
    group entry{};
    group* found = nullptr;
    std::string buffer(16 * entry_size, '\0');
    getgrnam_r(name_or_id.c_str(), &entry, buffer.data(), buffer.size(), &found);
    return found ? found->gr_gid : parse_integer<gid_t>(name_or_id);
}

bool reads_all(const Config& config)
{
    const auto is_member = [](gid_t group) { return group == getegid() || group_member(group) != 0; };
    if (geteuid() == 0)
        return true;
    struct stat status {};
    if (stat(config.store.c_str(), &status) == 0 && (status.st_mode & S_ISGID) && is_member(status.st_gid))
        return true;
    const auto support = config.support_group.empty() ? std::nullopt : find_group(config.support_group);
    return support && is_member(*support);
}

ActingAs::ActingAs(uid_t user, gid_t group) : changed_(user != 0 && geteuid() == 0)
{
    if (changed_) {
        previous_group_ = setfsgid(group);
        previous_user_ = setfsuid(user);
    }
}

ActingAs::~ActingAs()
{
    if (changed_) {
        setfsuid(previous_user_);
        setfsgid(previous_group_);
    }
}

UserFiles::~UserFiles()
{
    if (child_ <= 0)
        return;
    // Another thread's child may hold a copy of our end, so closing it is not enough.
    shutdown(channel_.get(), SHUT_RDWR);
    wait_or_kill(child_, Deadline(0.2));
}

Status UserFiles::start_child()
{
    constexpr gid_t no_group = 65534;
    const Identity user = identity_of(*owner_).value_or(Identity{*owner_, no_group});
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return system_error("cannot make a socket");
    channel_ = Fd(ends[0]);
    const Fd theirs(ends[1]);
    child_ = fork();
    if (child_ < 0)
        return system_error("cannot start a process");
    if (child_ > 0)
        return Done{};
    if (dup2(theirs.get(), child_channel) < 0)
        _exit(1);
    // Else /dev/stdin and its like would lead to root's own files.
    for (int number = 0; number < child_channel; ++number)
        close(number);
    close_from(child_channel + 1);
    if (!become(user))
        _exit(1);
    serve_paths();
}

Result<Fd> UserFiles::ask_child(const std::string& path)
{
    if (child_ <= 0)
        if (auto started = start_child(); !started)
            return started.error();
    constexpr int patience_ms = 5000;
    pollfd ready{channel_.get(), POLLIN, 0};
    Handover reply;
    if (send(channel_.get(), path.data(), path.size(), MSG_NOSIGNAL) < 0 ||
        poll(&ready, 1, patience_ms) <= 0 || recvmsg(channel_.get(), &reply.message, MSG_CMSG_CLOEXEC) <= 0) {
        shutdown(channel_.get(), SHUT_RDWR);
        return Error{format("{}: cannot open it as user {}", path, *owner_), EIO};
    }
    const cmsghdr* header = CMSG_FIRSTHDR(&reply.message);
    if (!header || header->cmsg_type != SCM_RIGHTS) {
        errno = reply.error;
        return system_error(path);
    }
    int number = -1;
    std::memcpy(&number, CMSG_DATA(header), sizeof number);
    return Fd(number);
}

Result<Fd> UserFiles::open(const std::string& path)
{
    const bool own = !owner_ || *owner_ == geteuid();
    const bool root = geteuid() == 0;
    if (own || !root)
        forget_absence(path);
    if (own)
        return open_regular(path);
    if (path.empty() || path.size() >= PATH_MAX)
        return Error{clip(path, 100) + ": not a path", EINVAL};
    struct stat status {};
    // Looked at first as well, since merely opening a device of the reader's can have an effect.
    const auto is_foreign = [&] { return !root && status.st_uid != *owner_; };
    const Error foreign{path + ": it does not belong to the job's owner", EPERM};
    if (!root && stat(path.c_str(), &status) == 0 && is_foreign())
        return foreign;
    auto file = root ? ask_child(path) : open_regular(path);
    if (!file)
        return file;
    if (fstat(file->get(), &status) != 0 || !S_ISREG(status.st_mode))
        return Error{path + ": not a regular file", EINVAL};
    if (is_foreign())
        return foreign;
    return file;
}

} // namespace swhy::store
