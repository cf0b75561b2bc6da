// One time axis for a job whose nodes' clocks may be minutes apart.
#pragma once

#include "record/record.h"

namespace swhy {

// Times on different nodes are comparable only to about this.
inline constexpr Seconds same_moment = 0.5;

// The batch step first, then by step and node.
std::vector<const Record*> in_order(const std::vector<Record>& records);

class Timeline {
public:
    explicit Timeline(std::vector<const Record*> records);

    // A time of one of those records, as seconds since the job's first step began.
    Seconds at(const Record& record, Seconds in_step = 0) const;

private:
    std::map<const Record*, Seconds> starts_;
};

} // namespace swhy
