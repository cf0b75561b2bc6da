#include "base/process.h"

#include "base/format.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace swhy {
namespace {

// Raw system calls: glibc's wrappers would signal the threads of the process that a vfork child came from.
bool drop_ids(const Identity& user)
{
    const bool root = syscall(SYS_geteuid) == 0;
    return (!root || syscall(SYS_setgroups, user.groups.size(), user.groups.data()) == 0) &&
           syscall(SYS_setresgid, user.gid, user.gid, user.gid) == 0 &&
           syscall(SYS_setresuid, user.uid, user.uid, user.uid) == 0;
}

// All that a child needs, made beforehand: between clone and exec it must not allocate.
class Launch {
public:
    Launch(std::string program, const Strings& arguments, const Environment& environment)
        : program_(std::move(program))
    {
        for (const auto& [name, value] : environment)
            entries_.push_back(format("{}={}", name, value));
        argv_ = pointers(arguments);
        envp_ = pointers(entries_);
    }

    std::vector<int> descriptors; // Become 0, 1, 2...; -1 is /dev/null.
    const Identity* user = nullptr;
    const Detached* detached = nullptr;

    Result<pid_t> start()
    {
        sigset_t all;
        sigset_t previous;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &previous);
        // With no signal at its end, a child is hidden from the host's own wait(). slurmstepd sleeps
        // 100 ms whenever it reaps one.
        const pid_t child = detached ? split_off(&Launch::detach, 0) : split_off(&Launch::execute, SIGCHLD);
        pthread_sigmask(SIG_SETMASK, &previous, nullptr);
        if (child > 0 && (detached || failure_ != 0))
            while (waitpid(child, nullptr, __WALL) < 0 && errno == EINTR) {
            }
        if (failure_ == 0)
            return child;
        errno = failure_;
        return system_error("cannot run " + program_);
    }

private:
    static std::vector<char*> pointers(const Strings& strings)
    {
        std::vector<char*> list;
        for (const std::string& text : strings)
            list.push_back(const_cast<char*>(text.c_str()));
        list.push_back(nullptr);
        return list;
    }

    // Shares memory until the exec, as vfork does: copying slurmstepd would cost a millisecond.
    // A child that changes its user gets a copy, so that the user never shares memory with root.
    pid_t split_off(int (*body)(void*), int end_signal)
    {
        constexpr std::size_t stack_size = 64 * kibibyte;
        void* stack = mmap(nullptr, stack_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        const int flags = end_signal | (user ? 0 : CLONE_VM | CLONE_VFORK);
        const pid_t child =
            stack == MAP_FAILED ? -1 : clone(body, static_cast<char*>(stack) + stack_size, flags, this);
        if (child < 0)
            failure_ = errno;
        if (stack != MAP_FAILED)
            munmap(stack, stack_size);
        return child;
    }

    [[gnu::no_sanitize_address]] static int detach(void* self)
    {
        auto& launch = *static_cast<Launch*>(self);
        if (launch.detached->prepare && !launch.detached->prepare())
            launch.failure_ = errno;
        else
            launch.split_off(&Launch::execute, SIGCHLD);
        return 0;
    }

    [[gnu::no_sanitize_address]] static int execute(void* self)
    {
        auto& launch = *static_cast<Launch*>(self);
        if (launch.prepare())
            execve(launch.program_.c_str(), launch.argv_.data(), launch.envp_.data());
        launch.failure_ = errno;
        return 127;
    }

    bool prepare() const
    {
        struct sigaction standard {};
        standard.sa_handler = SIG_DFL;
        for (int number = 1; number < NSIG; ++number)
            sigaction(number, &standard, nullptr);
        if (detached ? setsid() < 0 || chdir("/") != 0 : setpgid(0, 0) != 0)
            return false;

        // Moved out of the way first, since a source may have the number of another's target.
        constexpr int most = 4;
        const int count = static_cast<int>(descriptors.size());
        int moved[most] = {};
        for (int target = 0; target < count; ++target) {
            const int source = descriptors[target] >= 0 ? descriptors[target] : open("/dev/null", O_RDWR);
            moved[target] = fcntl(source, F_DUPFD, most);
        }
        for (int target = 0; target < count; ++target)
            if (dup2(moved[target], target) < 0)
                return false;
        close_from(count);

        sigset_t none;
        sigemptyset(&none);
        return (!user || drop_ids(*user)) && sigprocmask(SIG_SETMASK, &none, nullptr) == 0;
    }

    std::string program_;
    Strings entries_;
    std::vector<char*> argv_;
    std::vector<char*> envp_;
    volatile int failure_ = 0;
};

struct Pipe {
    Pipe()
    {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) == 0) {
            reader = Fd(ends[0]);
            writer = Fd(ends[1]);
        }
    }
    Fd reader;
    Fd writer;
};

// A file and not a pipe: the child may never read it, and writing must neither block nor raise SIGPIPE.
Fd input_file(std::string_view input)
{
    Fd file(memfd_create("swhy-input", MFD_CLOEXEC));
    if (!file || !write_all(file.get(), input) || lseek(file.get(), 0, SEEK_SET) != 0)
        file.reset();
    return file;
}

void collect(const Command& command, Fd (&streams)[2], const Deadline& deadline, Output& output)
{
    while ((streams[0] || streams[1]) && !deadline.passed()) {
        pollfd ready[2] = {{streams[0].get(), POLLIN, 0}, {streams[1].get(), POLLIN, 0}};
        if (poll(ready, 2, deadline.milliseconds()) <= 0)
            continue;
        for (int stream = 0; stream < 2; ++stream) {
            if (ready[stream].revents == 0)
                continue;
            char block[16 * kibibyte];
            const ssize_t count = read(streams[stream].get(), block, sizeof block);
            if (count == 0 || (count < 0 && errno != EINTR))
                streams[stream].reset();
            const std::string_view bytes(block, static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
            std::string& kept = stream == 0 ? output.out : output.err;
            if (stream == 0 && command.on_output)
                command.on_output(bytes);
            else
                kept += bytes.substr(0, command.output_limit - kept.size());
        }
    }
}

std::optional<int> wait_until(pid_t child, const Deadline& deadline)
{
    const Fd ended(static_cast<int>(syscall(SYS_pidfd_open, child, 0)));
    for (;;) {
        int status = 0;
        const pid_t reaped = waitpid(child, &status, WNOHANG);
        // ECHILD: the host process ignores SIGCHLD or reaps for us, and the status is lost.
        if (reaped == child || (reaped < 0 && errno == ECHILD))
            return status;
        if (deadline.passed())
            return std::nullopt;
        pollfd ready{ended.get(), POLLIN, 0};
        poll(&ready, 1, ended ? deadline.milliseconds() : 1);
    }
}

} // namespace

Status become(const Identity& user)
{
    if (!drop_ids(user))
        return system_error(format("cannot become user {}", user.uid));
    return Done{};
}

void close_from(int first)
{
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
    const long limit = std::min(sysconf(_SC_OPEN_MAX), 1L << 17);
    for (int number = first; number < limit; ++number)
        close(number);
}

std::optional<int> wait_or_kill(pid_t child, const Deadline& deadline)
{
    if (const auto status = wait_until(child, deadline))
        return status;
    kill(-child, SIGKILL);
    kill(child, SIGKILL);
    wait_until(child, Deadline(0.05));
    return std::nullopt;
}

Result<Output> run(const Command& command)
{
    const Environment environment = command.environment ? *command.environment : current_environment();
    const std::string& name = command.arguments.front();
    const std::string program = contains(name, "/") ? name : find_program(name, lookup(environment, "PATH"));
    if (program.empty())
        return Error{format("cannot run {}: it is not on PATH", name), ENOENT};

    const Fd input = input_file(command.input);
    Pipe out;
    Pipe err;
    if (!input || !out.reader || !err.reader)
        return system_error("cannot run " + name);
    Launch launch(program, command.arguments, environment);
    launch.descriptors = {command.input_fd >= 0 ? command.input_fd : input.get(), out.writer.get(),
                          command.error_fd >= 0 ? command.error_fd : err.writer.get()};
    launch.user = command.user ? &*command.user : nullptr;
    const Deadline deadline(command.timeout);
    const auto child = launch.start();
    if (!child)
        return child.error();
    out.writer.reset();
    err.writer.reset();

    Output output;
    Fd streams[2] = {std::move(out.reader), std::move(err.reader)};
    collect(command, streams, deadline, output);
    // What it left in the background still holds a stream. The group's id is safe until we reap.
    if (streams[0] || streams[1])
        kill(-*child, SIGKILL);
    const auto status = wait_or_kill(*child, deadline);
    if (!status || (deadline.passed() && WIFSIGNALED(*status)))
        return Error{format("{} gave no answer within {}", name, format_duration(command.timeout)),
                     ETIMEDOUT};
    output.status = *status;
    return output;
}

Status start_detached(const Detached& command)
{
    const Fd input = input_file(command.input);
    if (!input)
        return system_error("cannot run " + command.arguments.front());
    Launch launch(command.arguments.front(), command.arguments, command.environment);
    launch.descriptors = {input.get(), -1, -1, command.channel};
    launch.detached = &command;
    if (const auto child = launch.start(); !child)
        return child.error();
    return Done{};
}

} // namespace swhy
