#pragma once

#include <cstdint>
#include <ctime>

namespace swhy {

using Seconds = double;
using UnixMillis = std::int64_t;

// CLOCK_MONOTONIC: the clock of the tracer too, and the same in every process of a node.
Seconds monotonic_now();
UnixMillis wall_now();

class Deadline {
public:
    explicit Deadline(Seconds from_now) : end_(monotonic_now() + from_now) {}
    Seconds left() const;
    bool passed() const { return left() <= 0; }
    // What is left, as poll() wants it.
    int milliseconds() const;

private:
    Seconds end_;
};

timespec to_timespec(Seconds duration);
void sleep_for(Seconds duration);

} // namespace swhy
