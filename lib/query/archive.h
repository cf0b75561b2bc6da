// Archives and compressed files, through libarchive.
#pragma once

#include "base/file.h"

namespace swhy::query {

struct File {
    std::string name;
    std::string about;
    std::string content;
};

// As a .tar.gz with one folder.
Status write_archive(int fd, const std::string& folder, const std::vector<File>& files);

// By its first bytes: gzip, bzip2, xz or zstd.
bool is_compressed(int fd);
// The last `size` bytes of what such a file holds.
Result<std::string> unpack_tail(int fd, Bytes size);

} // namespace swhy::query
