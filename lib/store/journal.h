// Records in the systemd journal. libsystemd is opened only when it is needed, so nothing links it.
#pragma once

#include "record/record.h"

namespace swhy::journal {

// This host has a journal to write to.
bool present();

// To be called as the record's owner: readers believe an entry only if its trusted _UID says so.
// Does nothing where libsystemd is missing.
void send(const Record& record, std::string_view serialized);

// What send() sends, each "FIELD=value".
Strings entry_fields(const Record& record, std::string_view serialized);

// A function of libsystemd, or null.
void* library_function(const char* name);

} // namespace swhy::journal
