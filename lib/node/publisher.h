// From the spool to the store and the journal, always through a child that has become the record's owner.
// These fork without exec, so the caller must have only one thread.
#pragma once

#include "node/spool.h"

namespace swhy::node {

// Publishes all of the outbox that it can, and `extras`, for which the spool had no room.
// Gives up after a second if another publisher is at work, so that a hung store holds only one.
void publish(const Config& config, const std::optional<Spool>& spool, const std::vector<Parcel>& extras = {});

// Each of `entries` is from journal::entry_fields().
void send_to_journal(const Identity& owner, const std::vector<Strings>& entries);

// For the node's admin: goes to syslog, since slurmd's log is out of reach.
void log_problem(const std::string& message);

} // namespace swhy::node
