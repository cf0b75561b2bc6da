#include "base/file.h"

#include "base/format.h"

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace swhy {

Error system_error(const std::string& what)
{
    const int code = errno;
    const char* reason = strerrordesc_np(code);
    return {format("{}: {}", what, reason ? reason : "unknown error"), code};
}

Fd& Fd::operator=(Fd&& other) noexcept
{
    if (this != &other) {
        reset();
        number_ = other.release();
    }
    return *this;
}

void Fd::reset()
{
    if (number_ >= 0)
        close(release());
}

Result<Fd> open_file(const std::string& path, int flags, mode_t mode)
{
    Fd fd(open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode));
    if (!fd)
        return system_error(path);
    return fd;
}

Result<Fd> open_regular(const std::string& path)
{
    auto fd = open_file(path, O_RDONLY | O_NONBLOCK);
    struct stat status {};
    if (fd && (fstat(fd->get(), &status) != 0 || !S_ISREG(status.st_mode)))
        return Error{path + ": not a regular file", S_ISDIR(status.st_mode) ? EISDIR : EINVAL};
    return fd;
}

Result<std::string> read_some(int fd, std::size_t limit)
{
    std::string bytes;
    char block[16 * kibibyte];
    while (bytes.size() < limit) {
        const ssize_t count = read(fd, block, std::min(sizeof block, limit - bytes.size()));
        if (count == 0)
            break;
        if (count > 0)
            bytes.append(block, static_cast<std::size_t>(count));
        else if (errno != EINTR)
            return system_error("cannot read");
    }
    return bytes;
}

Result<std::string> read_head(const std::string& path, std::size_t limit)
{
    const auto fd = open_regular(path);
    if (!fd)
        return fd.error();
    auto bytes = read_some(fd->get(), limit);
    if (!bytes)
        return Error{path + ": " + bytes.error().message, bytes.error().code};
    return bytes;
}

Result<std::string> read_file(const std::string& path, std::size_t limit)
{
    auto bytes = read_head(path, limit + 1);
    if (bytes && bytes->size() > limit)
        return Error{format("{}: larger than the limit of {}", path, format_size(limit)), EFBIG};
    return bytes;
}

std::string read_value(const std::string& path, std::size_t limit)
{
    const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    return fd ? std::string(trim(read_some(fd.get(), limit).value_or(""))) : std::string();
}

Status write_all(int fd, std::string_view bytes)
{
    while (!bytes.empty()) {
        const ssize_t count = write(fd, bytes.data(), bytes.size());
        if (count >= 0)
            bytes.remove_prefix(static_cast<std::size_t>(count));
        else if (errno != EINTR)
            return system_error("cannot write");
    }
    return Done{};
}

Status write_value(const std::string& path, std::string_view value)
{
    const auto fd = open_file(path, O_WRONLY);
    if (!fd)
        return fd.error();
    return write_all(fd->get(), value);
}

Status replace_file(const std::string& path, std::string_view bytes, mode_t mode)
{
    const std::string draft = format("{}/.{}.{}.tmp", dir_name(path), base_name(path), gettid());
    auto fd = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK, mode);
    if (!fd)
        return fd.error();
    // NFS reports a full quota only at close.
    if (write_all(fd->get(), bytes) && close(fd->release()) == 0 && rename(draft.c_str(), path.c_str()) == 0)
        return Done{};
    Error error = system_error(path);
    unlink(draft.c_str());
    return error;
}

Status make_folders(const std::string& path, mode_t mode)
{
    if (mkdir(path.c_str(), mode) == 0 || errno == EEXIST)
        return Done{};
    if (errno != ENOENT || dir_name(path) == path)
        return system_error(path);
    if (auto parent = make_folders(std::string(dir_name(path)), 0755); !parent)
        return parent;
    if (mkdir(path.c_str(), mode) == 0 || errno == EEXIST)
        return Done{};
    return system_error(path);
}

Result<Strings> list_folder(const std::string& path)
{
    DIR* folder = opendir(path.c_str());
    if (!folder)
        return system_error(path);
    Strings names;
    while (const dirent* entry = readdir(folder))
        if (std::strcmp(entry->d_name, ".") != 0 && std::strcmp(entry->d_name, "..") != 0)
            names.emplace_back(entry->d_name);
    closedir(folder);
    std::sort(names.begin(), names.end());
    return names;
}

bool exists(const std::string& path)
{
    return faccessat(AT_FDCWD, path.c_str(), F_OK, AT_EACCESS) == 0;
}

void forget_absence(std::string_view path)
{
    // The client drops what it remembers of a folder when it learns that the folder has changed.
    char folder[PATH_MAX];
    struct statx status {};
    while (path.size() < sizeof folder && dir_name(path) != path) {
        path = dir_name(path);
        folder[path.copy(folder, path.size())] = '\0';
        if (statx(AT_FDCWD, folder, AT_STATX_FORCE_SYNC, STATX_MTIME, &status) == 0 || errno != ENOENT)
            return;
    }
}

Whereabouts cached_whereabouts(const std::string& path)
{
    const auto error_of = [](const std::string& name, std::uint64_t limits) {
        open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_CACHED | limits};
        const Fd found(static_cast<int>(syscall(SYS_openat2, AT_FDCWD, name.c_str(), &how, sizeof how)));
        return found ? 0 : errno;
    };
    // A lookup that ends on an NFS mount point asks the server even so. This one ends past it.
    if (path.empty() || error_of(path + "/-", 0) == ENOENT)
        return Whereabouts::no_file;
    const bool on_root = path.starts_with('/') && error_of(path, RESOLVE_NO_XDEV) == 0;
    return on_root ? Whereabouts::root_filesystem : Whereabouts::unknown;
}

std::string read_link(const std::string& path)
{
    char target[PATH_MAX];
    const ssize_t length = readlink(path.c_str(), target, sizeof target);
    return length > 0 ? std::string(target, static_cast<std::size_t>(length)) : std::string();
}

std::string real_path(const std::string& path)
{
    char resolved[PATH_MAX];
    return realpath(path.c_str(), resolved) ? resolved : "";
}

std::string host_name()
{
    char name[HOST_NAME_MAX + 1] = {};
    gethostname(name, HOST_NAME_MAX);
    return {name, std::strcspn(name, ".")};
}

} // namespace swhy
