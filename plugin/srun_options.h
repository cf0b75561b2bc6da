// srun's own options, which SPANK does not show.
#pragma once

#include "base/environment.h"

namespace swhy::plugin {

// The last value of --NAME or -LETTER among `options`, in any of getopt's spellings; 0 for no letter.
std::optional<std::string> option_value(const Strings& options, std::string_view name, char letter);

// Slurm's MIN, MIN:SEC, HOURS:MIN:SEC, and DAYS-HOURS with or without the rest; nothing for no limit.
std::optional<Seconds> parse_time_option(std::string_view text);

// This process's arguments, without its name and the `command_words` at their end.
Strings own_options(std::size_t command_words);

} // namespace swhy::plugin
