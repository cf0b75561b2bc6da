// Finding jobs without their ids: the latest, those with a name, the one that wrote a file.
#pragma once

#include "query/session.h"

namespace swhy::query {

struct Recent {
    std::uint32_t id = 0;
    std::string cluster; // Empty: this host's.
    UnixMillis submitted = 0;

    Target target() const { return {.id = id, .cluster = cluster}; }
};

// The user's jobs from the store, the journal and Slurm, the latest first.
Result<std::vector<Recent>> recent_jobs(Session& session, std::size_t limit);
// Those whose name is or matches `pattern`. Without "since": up to a day older than the latest of them.
Result<std::vector<Recent>> jobs_named(Session& session, const std::string& pattern);
// The recent job whose records name this file as their output.
std::optional<Target> job_that_wrote(Session& session, const std::string& path);

} // namespace swhy::query
