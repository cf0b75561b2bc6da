// From the spool to the store and the journal.
#pragma once

#include "node/spool.h"

namespace swhy::node {

// Publishes all of the outbox that it can, and `extras`, for which the spool had no room.
// Gives up after a second if another publisher is at work, so that a hung store holds only one.
// It writes through a child that has become the record's owner and does not exec, so the caller must have
// only one thread.
void publish(const Config& config, const std::optional<Spool>& spool, const std::vector<Parcel>& extras = {});

inline constexpr Seconds journal_patience = 5;
// `parcel` is made from `record`.
void send_to_journal(const Parcel& parcel, const Record& record,
                     const Deadline& deadline = Deadline(journal_patience));

// For the node's admin: goes to syslog, since slurmd's log is out of reach.
void log_problem(const std::string& message);

} // namespace swhy::node
