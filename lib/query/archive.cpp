#include "query/archive.h"

#include "base/clock.h"
#include "base/format.h"

#include <algorithm>
#include <archive.h>
#include <archive_entry.h>
#include <cerrno>
#include <dlfcn.h>
#include <utility>

#define ARCHIVE(name) reinterpret_cast<decltype(&(name))>(dlsym(library(), #name))

namespace swhy::query {
namespace {

// libarchive brings libxml2 and ICU along, and loading those would slow every other question down.
void* library()
{
    static void* const loaded = dlopen("libarchive.so.13", RTLD_LAZY | RTLD_LOCAL);
    return loaded;
}

// A pipe cannot be wound back, so the bytes that told its format come first.
struct Input {
    int fd = -1;
    std::string block;
    bool started = false;
};

la_ssize_t next_block(archive* /*reader*/, void* data, const void** bytes)
{
    Input& input = *static_cast<Input*>(data);
    if (std::exchange(input.started, true)) {
        auto block = read_some(input.fd, 64 * kibibyte);
        if (!block)
            return ARCHIVE_FATAL;
        input.block = std::move(*block);
    }
    *bytes = input.block.data();
    return static_cast<la_ssize_t>(input.block.size());
}

Result<std::string> read_last(archive* reader, Bytes size)
{
    std::string tail;
    std::string block(size, '\0');
    for (bool first = true;; first = false) {
        const la_ssize_t count = ARCHIVE(archive_read_data)(reader, block.data(), block.size());
        if (count == 0)
            return tail;
        if (count < 0)
            return Error{"it is damaged or cut short"};
        tail.append(block, 0, static_cast<std::size_t>(count));
        constexpr std::size_t tar_mark_at = 257;
        if (first && tail.size() > tar_mark_at && tail.compare(tar_mark_at, 5, "ustar") == 0)
            return Error{"it is an archive; unpack it, and name the log"};
        tail.erase(0, tail.size() - std::min<std::size_t>(tail.size(), size));
    }
}

} // namespace

Status write_archive(int fd, const std::string& folder, const std::vector<File>& files)
{
    if (!library())
        return Error{"libarchive is not installed"};
    archive* writer = ARCHIVE(archive_write_new)();
    ARCHIVE(archive_write_set_format_pax_restricted)(writer);
    ARCHIVE(archive_write_add_filter_gzip)(writer);
    bool written = ARCHIVE(archive_write_open_fd)(writer, fd) == ARCHIVE_OK;
    for (const File& file : files) {
        archive_entry* entry = ARCHIVE(archive_entry_new)();
        ARCHIVE(archive_entry_set_pathname)(entry, format("{}/{}", folder, file.name).c_str());
        ARCHIVE(archive_entry_set_mode)(entry, S_IFREG | 0644);
        ARCHIVE(archive_entry_set_size)(entry, static_cast<la_int64_t>(file.content.size()));
        ARCHIVE(archive_entry_set_mtime)(entry, wall_now() / 1000, 0);
        written = written && ARCHIVE(archive_write_header)(writer, entry) == ARCHIVE_OK &&
                  ARCHIVE(archive_write_data)(writer, file.content.data(), file.content.size()) >= 0;
        ARCHIVE(archive_entry_free)(entry);
    }
    written = written && ARCHIVE(archive_write_close)(writer) == ARCHIVE_OK;
    errno = ARCHIVE(archive_errno)(writer);
    Status status = written ? Status(Done{}) : system_error("cannot write");
    ARCHIVE(archive_write_free)(writer);
    return status;
}

bool is_compressed(std::string_view head)
{
    return head.starts_with("\x1f\x8b") || (head.starts_with("BZh") && head.ends_with("1AY&")) ||
           head.starts_with("\xfd\x37zXZ") || head.starts_with("\x28\xb5\x2f\xfd");
}

Result<std::string> unpack_tail(std::string head, int fd, Bytes size)
{
    if (!library())
        return Error{"it is compressed, and libarchive is not installed"};
    archive* reader = ARCHIVE(archive_read_new)();
    ARCHIVE(archive_read_support_filter_gzip)(reader);
    ARCHIVE(archive_read_support_filter_bzip2)(reader);
    ARCHIVE(archive_read_support_filter_xz)(reader);
    ARCHIVE(archive_read_support_filter_zstd)(reader);
    ARCHIVE(archive_read_support_format_raw)(reader);
    ARCHIVE(archive_read_support_format_empty)(reader);
    archive_entry* entry = nullptr;
    Input input{fd, std::move(head)};
    int state = ARCHIVE(archive_read_open)(reader, &input, nullptr, next_block, nullptr);
    if (state == ARCHIVE_OK)
        state = ARCHIVE(archive_read_next_header)(reader, &entry);
    Result<std::string> tail = state == ARCHIVE_OK    ? read_last(reader, size)
                               : state == ARCHIVE_EOF ? Result(std::string())
                                                      : Error{"it is damaged or cut short"};
    ARCHIVE(archive_read_free)(reader);
    return tail;
}

} // namespace swhy::query
