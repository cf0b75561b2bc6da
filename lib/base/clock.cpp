#include "base/clock.h"

namespace swhy {

Seconds monotonic_now()
{
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return static_cast<Seconds>(now.tv_sec) + static_cast<Seconds>(now.tv_nsec) / 1e9;
}

UnixMillis wall_now()
{
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    return UnixMillis{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
}

Seconds Deadline::left() const
{
    const Seconds left = end_ - monotonic_now();
    return left > 0 ? left : 0;
}

int Deadline::milliseconds() const
{
    constexpr Seconds longest = 86400;
    const Seconds wait = left();
    return wait <= 0 ? 0 : static_cast<int>((wait < longest ? wait : longest) * 1000) + 1;
}

timespec to_timespec(Seconds duration)
{
    const auto whole = static_cast<time_t>(duration);
    return {whole, static_cast<long>((duration - static_cast<Seconds>(whole)) * 1e9)};
}

void sleep_for(Seconds duration)
{
    const timespec wait = to_timespec(duration);
    nanosleep(&wait, nullptr);
}

} // namespace swhy
