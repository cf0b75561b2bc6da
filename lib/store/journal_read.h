// The journal as a second source of records.
#pragma once

#include "store/index.h"

namespace swhy::journal {

struct Search {
    std::string folder; // Empty: this host's journal, with what systemd-journal-remote has put into it.
    std::optional<std::uint32_t> job;
    std::optional<std::uint32_t> owner;
    std::string cluster;
    UnixMillis since = 0;
};

// Loads libsystemd, which is opened only when it is needed.
bool can_read();

// Anyone can log any field, so an entry counts only if journald's own _UID is the record's owner or root.
Result<std::vector<store::StoredJob>> find_jobs(const Search& search);

} // namespace swhy::journal
