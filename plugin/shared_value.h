// A value in memory that slurmstepd shares with its tasks, which one of them can wait on.
#pragma once

#include "base/clock.h"

#include <atomic>
#include <climits>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace swhy::plugin {

// std::atomic's own wait() has no deadline, and works only within one process.
template <class Enum>
class SharedValue {
public:
    Enum get() const { return value_; }

    void set(Enum value)
    {
        value_ = value;
        syscall(SYS_futex, &value_, FUTEX_WAKE, INT_MAX);
    }

    // True for only one caller. Wakes nobody.
    bool claim(Enum from, Enum to) { return value_.compare_exchange_strong(from, to); }

    Enum await_change(Enum from, const Deadline& deadline) const
    {
        while (value_ == from && !deadline.passed()) {
            const timespec left = to_timespec(deadline.left());
            syscall(SYS_futex, &value_, FUTEX_WAIT, static_cast<int>(from), &left);
        }
        return value_;
    }

private:
    static_assert(sizeof(std::atomic<Enum>) == sizeof(int));
    std::atomic<Enum> value_{};
};

} // namespace swhy::plugin
