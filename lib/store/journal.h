// Records in the systemd journal. libsystemd is opened only when it is needed, so nothing links it.
#pragma once

#include "record/record.h"

namespace swhy::journal {

// This host has a journal to write to.
bool present();

// A record's entry, each "FIELD=value".
Strings entry_fields(const Record& record, std::string_view serialized);

// Loads libsystemd. False where that, or the journal, is missing.
bool can_send();
// To be called as the record's owner: readers believe an entry only if its trusted _UID says so.
void send(const Strings& fields);

// A function of libsystemd, or null.
void* library_function(const char* name);

} // namespace swhy::journal
