// Entries go to journald in its native protocol. Loading libsystemd for that would double a publisher's cost.
#pragma once

#include "base/clock.h"
#include "base/process.h"

namespace swhy::journal {

// This host has a journal to write to.
bool present();
// The socket outlives a journald that has stopped.
Status check_listener();

// Each of `fields` is "FIELD=value". The result is one datagram's content.
std::string encode_entry(const Strings& fields);

// The entry gets `owner` as its trusted _UID, which decides who may read it and whether readers believe it.
// The kernel lets only root name somebody else. Waits for a journal that is behind until `deadline`.
Status send(const Identity& owner, const Strings& fields, const Deadline& deadline);

} // namespace swhy::journal
