// A line of swhy doctor's answer, and the checks that have a file of their own.
#pragma once

#include "query/session.h"

namespace swhy::query {

// With a warning, swhy works, and says less than it could.
enum class Grade { ok, unknown, warning, fault };
EnumNames enum_names(Grade);

struct Checkup {
    Grade status = Grade::ok;
    std::string detail;
    std::string fix;
};

Strings problems_of(const Config& config);

// Never empty.
std::vector<Checkup> check_up_store(Session& session);

} // namespace swhy::query
