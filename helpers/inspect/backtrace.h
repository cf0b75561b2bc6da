// Names for the places where a process crashed, through libdw. To be run as the job's user.
#pragma once

#include "record/record.h"

namespace swhy::inspect {

// Fills in the function and source line at fault.offset in fault.file.
void name_fault(Fault& fault);

// Sets record.backtrace for the first process that dumped core, from its core file or systemd-coredump.
void add_backtrace(Record& record);

// The crashed thread's frames, innermost first, from what `coredumpctl info` prints.
Strings read_coredumpctl(std::string_view text);

} // namespace swhy::inspect
