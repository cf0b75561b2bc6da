#pragma once

#include "record/record.h"

namespace swhy {

// "123" or "123_7": the job as its owner knows it. An array's last task has the array's own raw id, which
// alone would mean every task.
std::string job_label(const RecordKey& key);

// A process of the step has run a program with this file name.
bool ran_program(const Record& record, std::string_view name);

} // namespace swhy
