// The start of a step's record, from what slurmstepd knows. Nothing here opens a file of the user's.
#pragma once

#include "base/process.h"
#include "config/config.h"
#include "plugin/spank.h"
#include "record/record.h"

namespace swhy::plugin {

Identity job_user(const Spank& spank);
Record begin_record(const Spank& spank, const Environment& environment);
// Those on the allow-list, within a bound on their size.
StringMap recordable_variables(const Config& config, const Environment& environment);
// A few arguments of bounded length.
Strings recordable_command(const Strings& command);

} // namespace swhy::plugin
