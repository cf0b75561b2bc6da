// What a job itself said at its end, as opposed to what Slurm and swhy said.
#pragma once

#include "diagnose/story.h"

namespace swhy {

// Both pass over the lines that one of the `ignored` programs signed, as in "cp: cannot stat".
std::optional<LogMatch> last_error(const Story& story, const Strings& ignored = {});
// A reason need not read like an error, as in `echo "set DATA first"; exit 1`.
std::optional<LogMatch> last_line(const Story& story, const Strings& ignored = {});

// Sentences of evidence that quote the lines which best explain a failure.
Strings quote_last_words(const Story& story, const Failure& failure);

} // namespace swhy
