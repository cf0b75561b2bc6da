// The one part that stands for a job, where a question has room for no more.
#pragma once

#include "query/job.h"

namespace swhy::query {

// Of an array, the first task that failed, or else masked a failure, or else was stopped; of a heterogeneous
// job, the part with its cause.
const Part& telling_part(Session& session, Job& job);
// For a question that needs exactly one part.
// Of a heterogeneous job: the part with that offset if it has one, else the telling part.
Result<Evidence> load_one(Session& session, std::string_view job, std::optional<std::uint32_t> offset);

} // namespace swhy::query
