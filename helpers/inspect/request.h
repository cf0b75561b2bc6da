// What swhy-inspect is given, and gives back, as JSON.
#pragma once

#include "base/json.h"
#include "record/record.h"

namespace swhy::inspect {

// The warnings that one output has had.
struct Told {
    Strings notices; // Each "NODE MESSAGE".
    std::uint32_t lines = 0;
};

struct Request {
    Record record;
    Told told;
};

inline void describe(Fields& field, Told& told)
{
    field("notices", told.notices)("lines", told.lines);
}

inline void describe(Fields& field, Request& request)
{
    field("record", request.record)("told", request.told);
}

inline Result<Request> parse_request(std::string_view text)
{
    return decode<Request>(parse_json(text).value_or({}));
}

} // namespace swhy::inspect
