// The named values of one job, partition or node, as Slurm's commands print them.
#pragma once

#include "base/text.h"

#include <map>

namespace swhy::slurm {

using Row = std::map<std::string_view, std::string_view>;

// Empty for each of Slurm's ways to say "none".
std::string_view get(const Row& row, std::string_view key);
std::optional<std::uint32_t> number(std::string_view text);
// The client sets SLURM_TIME_FORMAT=%s. 0 if it is no time.
UnixMillis moment(std::string_view text);
// "200", "200M" or "1.50G"; 0 for anything else, such as UNLIMITED.
Bytes memory_size(std::string_view text);

// Adds a line of scontrol's KEY=VALUE pairs. A value that can hold spaces is the last on its line, and is
// returned, since it can hold line breaks too. A key counts once, so that a comment cannot overwrite what
// came before it.
std::string_view* take_line(std::string_view line, Row& row);

} // namespace swhy::slurm
