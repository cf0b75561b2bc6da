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

// By its first bytes, of which there must be this many: gzip, bzip2, xz or zstd.
inline constexpr Bytes compressed_head_size = 8;
bool is_compressed(std::string_view head);
// The last `size` bytes of what such a file or pipe holds. Its head has been read already.
Result<std::string> unpack_tail(std::string head, int fd, Bytes size);

} // namespace swhy::query
