// Threads for a plugin: they take none of the host process's signals, and nobody waits for one without end.
#pragma once

#include "base/clock.h"

#include <functional>
#include <memory>
#include <optional>
#include <pthread.h>

namespace swhy {

class Thread {
public:
    // Nothing where the process may have no further thread.
    static std::optional<Thread> start(std::function<void()> work);

    // Call it once. Returns whether the work is done; if not, the thread is left to itself.
    bool join_within(Seconds patience) const;

private:
    explicit Thread(pthread_t handle) : handle_(handle) {}

    pthread_t handle_;
};

// For work on files whose filesystem may hang. `work` must own all that it uses, since it may outlive
// this call.
template <class Work>
auto result_within(Seconds patience, Work work) -> std::optional<decltype(work())>
{
    const auto result = std::make_shared<std::optional<decltype(work())>>();
    const auto thread = Thread::start([result, work = std::move(work)] { *result = work(); });
    if (!thread || !thread->join_within(patience))
        return std::nullopt;
    return std::move(*result);
}

} // namespace swhy
