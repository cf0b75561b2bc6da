// What a question is about, and how it is to be answered.
#pragma once

#include "config/config.h"
#include "diagnose/evidence.h"

namespace swhy::query {

inline constexpr int bad_call_code = -2;
// The caller's mistake, as opposed to a question that has no answer.
Error bad_call(std::string message);

struct Progress {
    void (*report)(void* data, std::size_t done, std::size_t total) = nullptr;
    void* data = nullptr;

    void operator()(std::size_t done, std::size_t total) const;
};

// swhy.h says what each means.
struct Options {
    std::optional<std::uint32_t> user;
    std::string cluster;
    std::optional<std::string> journal; // Empty: this host's.
    bool slurm = true;
    std::optional<Seconds> since;
    std::size_t limit = 20;
    bool only_failed = false;
    Progress progress;

    Status set(std::string_view name, const std::string& value);
    // The start of the period to look at.
    UnixMillis start(Seconds default_since) const;
};

// A job as people paste it.
struct Target {
    std::uint32_t id = 0;
    std::vector<std::uint32_t> indexes; // Sorted; empty: all of an array's tasks.
    std::optional<std::uint32_t> het_offset;
    std::string step;
    std::string cluster; // From "123;cluster", as `sbatch --parsable` prints it.

    std::string text() const;
};

Result<Target> parse_target(std::string_view text);
// The job in the name of a default output file, such as slurm-123_7.out.
std::optional<Target> target_of_output(std::string_view path);

inline constexpr Seconds one_day = 86400;

} // namespace swhy::query
