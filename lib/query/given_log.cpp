#include "query/given_log.h"

#include "base/format.h"
#include "query/archive.h"
#include "store/logs.h"

#include <algorithm>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace swhy::query {
namespace {

constexpr Bytes tail_size = 4 * log_tail_size;

// NULs do not count: they fill UTF-16, and the holes in a log that two jobs wrote.
bool is_text(std::string_view bytes)
{
    const auto is_odd = [](unsigned char byte) {
        return byte > 0 && byte < ' ' && byte != '\x1b' && (byte < '\a' || byte > '\r');
    };
    return std::cmp_less_equal(std::count_if(bytes.begin(), bytes.end(), is_odd) * 25, bytes.size());
}

std::string_view without_byte_order_mark(std::string_view text)
{
    for (const std::string_view mark : {"\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"})
        if (text.starts_with(mark))
            return text.substr(mark.size());
    return text;
}

// A mail puts "> " before every line, breaks the long ones, and may harden the spaces.
Strings undo_mail(Strings lines)
{
    constexpr std::string_view hard_space = "\u00a0";
    Strings plain;
    for (std::string& line : lines) {
        for (std::size_t at = 0; (at = line.find(hard_space, at)) != line.npos;)
            line.replace(at, hard_space.size(), 1, ' ');
        if (line.starts_with('>')) {
            while (line.starts_with('>'))
                line.erase(0, line.starts_with("> ") ? 2 : 1);
            line = join(clean_lines(line), "");
        }
        const bool ends_slurms_line = !plain.empty() && contains(plain.back(), "error: *** ") &&
                                      !trim(plain.back()).ends_with("***") && trim(line).ends_with("***");
        if (ends_slurms_line)
            plain.back() = format("{} {}", trim(plain.back()), trim(line));
        else if (!trim(line).empty())
            plain.push_back(std::move(line));
    }
    return plain;
}

bool is_cut(std::string_view tail)
{
    return tail.size() > tail_size - 4 * kibibyte;
}

Result<std::string> read_plain_tail(int fd)
{
    auto head = read_some(fd, compressed_head_size);
    if (!head || head->size() < compressed_head_size)
        return head;
    if (is_compressed(*head))
        return unpack_tail(std::move(*head), fd, tail_size);
    auto tail = read_tail(fd, tail_size);
    if (tail && !is_cut(*tail))
        tail->insert(0, *head);
    return tail;
}

} // namespace

Result<GivenLog> read_given_log(const std::string& path)
{
    forget_absence(path);
    struct stat status {};
    const bool is_pipe = path == "-" || (stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode));
    auto file = path == "-" ? Fd(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0))
                : is_pipe   ? open_file(path, O_RDONLY | O_NONBLOCK)
                            : open_regular(path);
    if (!file)
        return file.error();
    // Opened so as not to wait for a writer that never comes; one that is there is waited for.
    if (is_pipe && path != "-")
        fcntl(file->get(), F_SETFL, 0);
    const auto tail = read_plain_tail(file->get());
    if (!tail)
        return Error{format("{}: {}", path, tail.error().message)};
    std::string name = path == "-" ? "standard input" : is_pipe ? path : real_path(path);
    return GivenLog{.tail = {std::move(name), undo_mail(clean_lines(without_byte_order_mark(*tail)))},
                    .is_cut = is_cut(*tail),
                    .is_text = is_text(*tail)};
}

} // namespace swhy::query
