// In srun, sbatch and salloc, as the user.
#pragma once

#include "plugin/spank.h"

namespace swhy::plugin::submit {

void register_options(const Spank& spank);
// Refuses a malformed option, and sends the job what its nodes need to know of this host.
void prepare_job(const Spank& spank);
// In srun alone, once its step has an id.
void launch_step(const Spank& spank);
void finish(const Spank& spank);

} // namespace swhy::plugin::submit
