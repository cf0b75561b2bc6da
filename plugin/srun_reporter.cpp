#include "plugin/srun_reporter.h"

#include "base/format.h"
#include "base/process.h"
#include "config/built_in.h"
#include "helpers/inspect/request.h"

#include <csignal>
#include <cstdlib>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

namespace swhy::plugin {
namespace {

// A step shorter than this, of a command that is no runtime, costs no child process.
constexpr int quiet_start_ms = 400;
constexpr long last_look_ns = 300'000'000;
constexpr Seconds epilogue_patience = 0.7;

struct Reporter {
    Reporting how;
    std::string step; // Serialized.
    Environment environment;
    pid_t srun = 0;
    Fd ended;  // Reads as closed once the step is over...
    Fd ending; // ...because this, its other end, was closed.
    std::optional<pthread_t> follower;
    bool store_hangs = false;

    Command helper(const char* action, Seconds timeout) const
    {
        return {
            .arguments = {format("{}/swhy-inspect", built_in::helper_folder), action, step},
            .timeout = timeout,
            .environment = environment,
            .on_output = [](std::string_view text) { static_cast<void>(write_all(STDERR_FILENO, text)); }};
    }
};

// Never freed: its thread may outlive the plugin's last hook.
Reporter* reporter = nullptr;

void* follow(void* /*unused*/) noexcept
{
    pollfd ended{reporter->ended.get(), POLLIN, 0};
    if (!reporter->how.expect_warnings && poll(&ended, 1, quiet_start_ms) != 0)
        return nullptr;
    Command command = reporter->helper("follow", 180);
    command.input_fd = reporter->ended.get();
    static_cast<void>(run(command));
    return nullptr;
}

// SPANK does not tell how the step went, but exit() does; so a healthy step costs nothing here.
void explain_failure(int status, void* /*unused*/) noexcept
{
    if (status != 0 && getpid() == reporter->srun && !reporter->store_hangs)
        static_cast<void>(run(reporter->helper(reporter->how.interactive ? "pty-epilogue" : "srun-epilogue",
                                               epilogue_patience)));
}

void start_follower()
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    reporter->ended = Fd(ends[0]);
    reporter->ending = Fd(ends[1]);
    // srun takes its signals in a thread of its own.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    if (pthread_t thread; pthread_create(&thread, nullptr, follow, nullptr) == 0)
        reporter->follower = thread;
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

} // namespace

void start_reporting(const Record& step, Reporting how)
{
    // The parts of a heterogeneous step each come by here.
    if (reporter)
        return;
    // The helper must not load what the job has on its library path.
    Environment environment{{"PATH", "/usr/bin:/bin"}, {"SWHY_CONF", how.config_file}};
    reporter = new Reporter{std::move(how), to_json(encode(inspect::Request{step})), std::move(environment),
                            getpid()};
    start_follower();
    on_exit(explain_failure, nullptr);
}

void stop_following()
{
    if (!reporter || !reporter->follower)
        return;
    // A byte, in case a child of srun holds this end too.
    static_cast<void>(write_all(reporter->ending.get(), "."));
    timespec deadline{};
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += last_look_ns;
    deadline.tv_sec += deadline.tv_nsec / 1'000'000'000;
    deadline.tv_nsec %= 1'000'000'000;
    reporter->store_hangs =
        pthread_timedjoin_np(*std::exchange(reporter->follower, std::nullopt), nullptr, &deadline) != 0;
}

} // namespace swhy::plugin
