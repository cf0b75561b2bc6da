#include "base/thread.h"

#include "base/text.h"

#include <algorithm>
#include <csignal>

namespace swhy {
namespace {

using Work = std::function<void()>;

void* run_work(void* given) noexcept
{
    const std::unique_ptr<Work> work(static_cast<Work*>(given));
    try {
        (*work)();
    }
    catch (const std::exception&) { // Left uncaught, it would end the host process.
    }
    return nullptr;
}

} // namespace

std::optional<Thread> Thread::start(Work work)
{
    // The default follows `ulimit -s`, which users of Fortran set to gigabytes.
    constexpr std::size_t stack_size = mebibyte;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    sigset_t all;
    sigfillset(&all);
    pthread_attr_setsigmask_np(&attributes, &all);

    auto* owned = new Work(std::move(work));
    pthread_t handle{};
    const bool started = pthread_create(&handle, &attributes, run_work, owned) == 0;
    pthread_attr_destroy(&attributes);
    if (started)
        return Thread(handle);
    delete owned;
    return std::nullopt;
}

bool Thread::join_within(Seconds patience) const
{
    const timespec deadline = to_timespec(monotonic_now() + std::max(patience, 0.0));
    if (pthread_clockjoin_np(handle_, nullptr, CLOCK_MONOTONIC, &deadline) == 0)
        return true;
    pthread_detach(handle_);
    return false;
}

} // namespace swhy
