#include "plugin/srun_reporter.h"

#include "base/format.h"
#include "base/process.h"
#include "base/thread.h"
#include "config/built_in.h"
#include "helpers/inspect/request.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fcntl.h>
#include <unistd.h>

namespace swhy::plugin {
namespace {

constexpr Seconds last_look = 0.3;
constexpr Seconds epilogue_patience = 0.7;

struct Reporter {
    Reporting how;
    Record step;
    Environment environment;
    pid_t srun = 0;
    Fd ended;  // Reads as closed once the step is over...
    Fd ending; // ...because this, its other end, was closed.
    std::optional<Thread> follower;
    std::atomic_flag quiet_start_is_over; // Set by the follower or at the step's end, whichever is first.
    bool store_hangs = false; // The follower or the epilogue has found that out, and the other need not.

    Command helper(const char* action, Seconds timeout) const
    {
        return {
            .arguments = {format("{}/swhy-inspect", built_in::helper_folder), action,
                          encode_json(inspect::Request{step})},
            .timeout = timeout,
            .environment = environment,
            .on_output = [](std::string_view text) { static_cast<void>(write_all(STDERR_FILENO, text)); }};
    }
};

// Never freed: its thread may outlive the plugin's last hook.
Reporter* reporter = nullptr;

// A step shorter than this, of a command that is no runtime, costs no child process. Slurm takes time over
// each task.
Seconds quiet_start(std::uint32_t tasks)
{
    return std::min(0.4 + 0.0125 * tasks, 1.0);
}

void follow()
{
    if (!reporter->how.expect_warnings) {
        sleep_for(quiet_start(reporter->how.tasks));
        if (reporter->quiet_start_is_over.test_and_set())
            return;
    }
    Command command = reporter->helper("follow", 180);
    command.input_fd = reporter->ended.get();
    static_cast<void>(run(command));
}

// SPANK does not tell how the step went, but exit() does; so a healthy step costs nothing here.
void explain_failure(int status, void* /*unused*/) noexcept
{
    if (status == 0 || getpid() != reporter->srun || reporter->store_hangs)
        return;
    const char* action = reporter->how.interactive ? "pty-epilogue" : "srun-epilogue";
    reporter->store_hangs = !run(reporter->helper(action, epilogue_patience));
}

void start_follower()
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    reporter->ended = Fd(ends[0]);
    reporter->ending = Fd(ends[1]);
    reporter->follower = Thread::start(follow);
}

} // namespace

void start_reporting(const Record& step, Reporting how)
{
    if (reporter)
        return;
    // The helper must not load what the job has on its library path.
    Environment environment{{"PATH", "/usr/bin:/bin"}, {"SWHY_CONF", how.config_file}};
    reporter = new Reporter{std::move(how), step, std::move(environment), getpid()};
    start_follower();
    on_exit(explain_failure, nullptr);
}

void stop_following()
{
    if (!reporter || !reporter->follower)
        return;
    // A follower that still sleeps ends with srun.
    if (!reporter->how.expect_warnings && !reporter->quiet_start_is_over.test_and_set()) {
        reporter->follower.reset();
        return;
    }
    // A byte, in case a child of srun holds this end too.
    static_cast<void>(write_all(reporter->ending.get(), "."));
    if (!reporter->store_hangs)
        reporter->store_hangs = !std::exchange(reporter->follower, std::nullopt)->join_within(last_look);
}

} // namespace swhy::plugin
