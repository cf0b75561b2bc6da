#include "node/procfs.h"

#include "base/file.h"
#include "base/format.h"

#include <algorithm>
#include <sys/syscall.h>
#include <unistd.h>

namespace swhy::node {
namespace {

struct Call {
    long number;
    Wait wait; // Wait::unknown: it depends on the descriptor in the first argument.
};

constexpr Call blocking_calls[] = {
    {SYS_wait4, Wait::child},
    {SYS_waitid, Wait::child},
    {SYS_futex, Wait::lock},
    {SYS_semtimedop, Wait::lock},
    {SYS_flock, Wait::file_lock},
    {SYS_fcntl, Wait::file_lock},
    {SYS_connect, Wait::connect},
    {SYS_accept, Wait::socket},
    {SYS_accept4, Wait::socket},
    {SYS_nanosleep, Wait::timer},
    {SYS_clock_nanosleep, Wait::timer},
    {SYS_ppoll, Wait::events},
    {SYS_pselect6, Wait::events},
    {SYS_epoll_pwait, Wait::events},
    {SYS_rt_sigsuspend, Wait::events},
    {SYS_rt_sigtimedwait, Wait::events},
    {SYS_read, Wait::unknown},
    {SYS_readv, Wait::unknown},
    {SYS_write, Wait::unknown},
    {SYS_writev, Wait::unknown},
    {SYS_recvfrom, Wait::unknown},
    {SYS_recvmsg, Wait::unknown},
    {SYS_sendto, Wait::unknown},
    {SYS_sendmsg, Wait::unknown},
#ifdef SYS_epoll_wait // Newer architectures have only the forms above.
    {SYS_poll, Wait::events},
    {SYS_select, Wait::events},
    {SYS_epoll_wait, Wait::events},
    {SYS_pause, Wait::events},
#endif
};

std::uint64_t socket_inode(std::string_view target)
{
    return target.starts_with("socket:[") ? parse_integer<std::uint64_t>(after(target, "[", "]")).value_or(0)
                                          : 0;
}

} // namespace

Process::Process(pid_t pid, std::string_view root) : folder_(format("{}/{}/", root, pid)) {}

std::optional<ProcessStat> Process::stat() const
{
    const std::string text = read_value(folder_ + "stat");
    const std::size_t open = text.find('(');
    const std::size_t close = text.rfind(')');
    if (close == std::string::npos || open > close)
        return std::nullopt;
    // Counted from the state, which is field 3 in proc(5).
    const auto fields = words(std::string_view(text).substr(close + 1));
    if (fields.size() < 22)
        return std::nullopt;
    const auto field = [&](std::size_t number) {
        return parse_integer<Bytes>(fields[number - 3]).value_or(0);
    };
    const auto ticks = static_cast<Seconds>(sysconf(_SC_CLK_TCK));
    constexpr unsigned exiting = 0x4;      // PF_EXITING
    constexpr unsigned only_forked = 0x40; // PF_FORKNOEXEC
    return ProcessStat{text.substr(open + 1, close - open - 1),
                       fields[0].front(),
                       static_cast<pid_t>(field(4)),
                       static_cast<Seconds>(field(14) + field(15)) / ticks,
                       static_cast<Seconds>(field(16) + field(17)) / ticks,
                       field(23),
                       field(24) * static_cast<Bytes>(sysconf(_SC_PAGESIZE)),
                       (field(9) & exiting) != 0,
                       (field(9) & only_forked) != 0};
}

Bytes Process::io() const
{
    const std::string text = read_value(folder_ + "io");
    const auto count = [&](const char* name) { return parse_integer<Bytes>(after(text, name)).value_or(0); };
    // Reading a mapped file shows only in read_bytes.
    return std::max(count("rchar: "), count("read_bytes: ")) + count("wchar: ");
}

Waiting Process::on_descriptor(std::string_view hex_number) const
{
    const int number = parse_integer<int>(after(hex_number, "0x"), 16).value_or(-1);
    const std::string target = read_link(format("{}fd/{}", folder_, number));
    if (const std::uint64_t socket = socket_inode(target))
        return {Wait::socket, "", socket};
    if (number == 0 && (target.starts_with("/dev/") || target.starts_with("pipe:")))
        return {target.starts_with("pipe:") ? Wait::pipe : Wait::input, "standard input"};
    if (target.starts_with("pipe:"))
        return {Wait::pipe};
    if (!target.starts_with('/'))
        return {Wait::events};
    return {contains(read_value(folder_ + "wchan"), "pipe") ? Wait::pipe : Wait::filesystem, target};
}

Waiting Process::waiting(char state) const
{
    if (state == 'R')
        return {Wait::running};
    if (state == 'T' || state == 't')
        return {Wait::stopped};
    const std::string text = read_value(folder_ + "syscall");
    const auto call = words(text);
    const auto number = call.size() > 1 ? parse_integer<long>(call[0]) : std::nullopt;
    if (number == SYS_restart_syscall)
        return {.resumed = true};
    for (const Call& known : blocking_calls) {
        if (known.number != number)
            continue;
        if (known.wait == Wait::unknown)
            return on_descriptor(call[1]);
        // Python's sleep, among others, is a select() on no descriptors.
        if (known.number == SYS_pselect6 && call[1] == "0x0")
            return {Wait::timer};
        if (known.wait != Wait::file_lock && known.wait != Wait::connect)
            return {known.wait};
        Waiting waiting = on_descriptor(call[1]);
        waiting.wait = known.wait;
        return waiting;
    }
    const std::string place = read_value(folder_ + "wchan");
    if (contains(place, "wait_for_partner") || contains(place, "fifo"))
        return {Wait::pipe, "a named pipe that nobody opens"};
    return {state == 'D' || contains(place, "request_wait_answer") ? Wait::filesystem : Wait::unknown};
}

Descriptors Process::descriptors() const
{
    constexpr std::size_t most_examined = 256;
    Strings names = list_folder(folder_ + "fd").value_or({});
    Descriptors found{static_cast<std::uint32_t>(names.size())};
    names.resize(std::min(names.size(), most_examined));
    for (const std::string& name : names)
        if (const std::uint64_t socket = socket_inode(read_link(format("{}fd/{}", folder_, name))))
            found.sockets.push_back(socket);
    return found;
}

std::vector<pid_t> Process::children() const
{
    std::vector<pid_t> pids;
    for (const std::string& thread : list_folder(folder_ + "task").value_or({})) {
        const std::string text = read_value(format("{}task/{}/children", folder_, thread));
        for (const std::string_view word : words(text))
            pids.push_back(parse_integer<pid_t>(word).value_or(0));
    }
    return pids;
}

std::string Process::program() const
{
    return read_link(folder_ + "exe");
}

bool Process::has_other_root() const
{
    // After pivot_root the link still reads "/", so the filesystem mounted there is compared too.
    const auto root_mount = [](const std::string& folder) {
        const std::string table = read_value(folder + "mountinfo", 256 * kibibyte);
        for (const std::string_view line : split(table, '\n'))
            if (const auto fields = words(line); fields.size() > 4 && fields[4] == "/")
                return format("{} {}", fields[2], fields[3]);
        return std::string();
    };
    if (read_link(folder_ + "root") != "/")
        return true;
    return read_link(folder_ + "ns/mnt") != read_link("/proc/self/ns/mnt") &&
           root_mount(folder_) != root_mount("/proc/self/");
}

Strings Process::libraries() const
{
    Strings paths;
    const std::string text = read_value(folder_ + "maps", 512 * kibibyte);
    for (const std::string_view line : split(text, '\n'))
        if (const std::size_t slash = line.find('/');
            slash != line.npos && contains(after(line, " ", " "), "x"))
            paths.emplace_back(line.substr(slash));
    return paths;
}

} // namespace swhy::node
