// Whether the places that a step writes to can take it. To be run as the job's user.
#pragma once

#include "record/record.h"

namespace swhy::inspect {

// The file that tries a quota. A name that shows for a moment could upset an `rm -r` or a `tar`, so it may
// have one only once the job's script is over.
enum class Probe { nameless, may_have_a_name };

// Why `path` cannot be opened for writing; empty if it seems that it can. Leaves nothing behind.
std::string why_unwritable(const std::string& path, Probe probe = Probe::nameless);
// Fills in record.input_problem, record.output_problem and record.full_disks.
void check_storage(Record& record);

} // namespace swhy::inspect
