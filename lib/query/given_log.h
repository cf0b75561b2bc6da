// A log that the caller names, as people save it: perhaps compressed, or quoted in a mail.
#pragma once

#include "base/result.h"
#include "diagnose/evidence.h"

namespace swhy::query {

struct GivenLog {
    LogTail tail;
    bool is_cut = false;
    bool is_text = true;
};

// "-" is standard input.
Result<GivenLog> read_given_log(const std::string& path);

} // namespace swhy::query
