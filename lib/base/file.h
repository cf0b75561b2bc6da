// Files and descriptors. Every read is bounded, and no descriptor survives an exec.
#pragma once

#include "base/result.h"
#include "base/text.h"

#include <sys/types.h>

namespace swhy {

class Fd {
public:
    Fd() = default;
    explicit Fd(int number) : number_(number) {}
    Fd(Fd&& other) noexcept : number_(other.release()) {}
    Fd& operator=(Fd&& other) noexcept;
    ~Fd() { reset(); }

    explicit operator bool() const { return number_ >= 0; }
    int get() const { return number_; }
    int release() { return std::exchange(number_, -1); }
    void reset();

private:
    int number_ = -1;
};

Result<Fd> open_file(const std::string& path, int flags, mode_t mode = 0600);
// For reading. Refuses, without blocking, whatever is not a regular file.
Result<Fd> open_regular(const std::string& path);

// Up to `limit` bytes from the current position.
Result<std::string> read_some(int fd, std::size_t limit);
// The first `limit` bytes of a regular file.
Result<std::string> read_head(const std::string& path, std::size_t limit);
// A whole regular file; one longer than `limit` is an error (EFBIG).
Result<std::string> read_file(const std::string& path, std::size_t limit = mebibyte);
// A file of /proc or /sys, trimmed; empty if it cannot be read.
std::string read_value(const std::string& path, std::size_t limit = 64 * kibibyte);

Status write_all(int fd, std::string_view bytes);
// To a file that exists, as in /proc and /sys.
Status write_value(const std::string& path, std::string_view value);
// Through a hidden file beside it and a rename, so that readers see all of it or none.
Status replace_file(const std::string& path, std::string_view bytes, mode_t mode = 0600);
// With its parents. Only the last folder gets `mode`; the parents get 0755.
Status make_folders(const std::string& path, mode_t mode = 0700);

// Names, sorted, without "." and "..".
Result<Strings> list_folder(const std::string& path);
bool exists(const std::string& path);
// An NFS client remembers for up to a minute that a name was absent, though another host has made it since.
// After this, a lookup of `path` tells the truth. Allocates nothing, so a forked child may call it.
void forget_absence(std::string_view path);

enum class Whereabouts { no_file, root_filesystem, unknown };
// From the kernel's cache of names alone, so it never waits for a filesystem. Unknown before Linux 5.12.
Whereabouts cached_whereabouts(const std::string& path);

// Both are empty on failure.
std::string read_link(const std::string& path);
std::string real_path(const std::string& path);

// Without its domain, and without a look-up.
std::string host_name();

} // namespace swhy
