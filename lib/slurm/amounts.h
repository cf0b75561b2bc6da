// Slurm's lists of resources.
#pragma once

#include "diagnose/policy.h"

namespace swhy::slurm {

// "cpu=4,mem=1.50G,gres/gpu=2"
Amounts parse_tres(std::string_view text);
// A node's "gpu:a100:4(S:0-1),mps:400", or a job's "gres/gpu:a100:2". A type also counts for its name alone.
Amounts parse_gres(std::string_view text);

} // namespace swhy::slurm
