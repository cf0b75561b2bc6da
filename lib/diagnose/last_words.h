// The lines of a job's log that are worth quoting.
#pragma once

#include "diagnose/story.h"

namespace swhy {

// Both pass over Slurm's and swhy's lines, and those that one of the `ignored` programs signed, as in
// "cp: cannot stat".
std::optional<LogMatch> last_error(const Story& story, const Strings& ignored = {});
// A reason need not read like an error, as in `echo "set DATA first"; exit 1`.
std::optional<LogMatch> last_line(const Story& story, const Strings& ignored = {});
// The batch script's first complaint of a command, file or folder that is not there.
std::optional<LogMatch> first_complaint_of_shell(const Story& story);
// The line that swhy wrote when the job failed. It outlasts the records, and is only ever quoted.
std::optional<LogMatch> verdict_at_the_time(const Story& story);

// Sentences of evidence that quote the lines which best explain a failure.
Strings quote_last_words(const Story& story, const Failure& failure);

} // namespace swhy
