// A record as an entry of the systemd journal.
#pragma once

#include "record/record.h"

namespace swhy::journal {

// Each is "FIELD=value".
Strings entry_fields(const Record& record, std::string_view serialized);

} // namespace swhy::journal
