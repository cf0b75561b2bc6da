// Whether the places that a step writes to can take it. To be run as the job's user.
#pragma once

#include "record/record.h"

namespace swhy::inspect {

// Why `path` cannot be opened for writing; empty if it seems that it can. Changes nothing.
std::string why_unwritable(const std::string& path);
// Fills in record.input_problem, record.output_problem and record.full_disks.
void check_storage(Record& record);

} // namespace swhy::inspect
