// Slurm's compact lists of nodes and numbers. libslurm has these too, but it needs a slurm.conf
// and ties its caller to one Slurm release.
#pragma once

#include "base/text.h"

namespace swhy {

// n1 n2 n3 n7 gpu1 -> "gpu1,n[1-3,7]". Sorts, and drops repeats.
std::string fold_hosts(Strings hosts);
// The reverse, up to `limit` names. Text that is no list comes back as one name.
Strings expand_hosts(std::string_view list, std::size_t limit = 200'000);
// 7 8 9 27 -> "7-9,27". Sorts, and drops repeats.
std::string fold_numbers(std::vector<std::uint32_t> numbers);
// As people sort names: n2 before n10.
bool host_less(std::string_view left, std::string_view right);

} // namespace swhy
