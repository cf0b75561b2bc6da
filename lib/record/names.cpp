#include "record/names.h"

#include "base/format.h"

#include <algorithm>

namespace swhy {

std::string job_label(const RecordKey& key)
{
    return key.array_job && key.array_task ? format("{}_{}", *key.array_job, *key.array_task)
                                           : std::to_string(key.job);
}

bool ran_program(const Record& record, std::string_view name)
{
    const auto& programs = record.runtime.programs;
    return std::any_of(programs.begin(), programs.end(),
                       [&](const Program& program) { return base_name(program.path) == name; });
}

} // namespace swhy
