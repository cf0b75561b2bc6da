// How a job's log ends: which of its lines can still be about the end, and whether they show a failure.
#pragma once

#include "diagnose/story.h"

namespace swhy {

// The index of the first line that counts as a closing one.
std::size_t closing_start(const LogTail& log);
// The last line of this kind, unless the job went on from it: to much more output, or to an error of another
// sort.
const LogMatch* closing_match(const Story& story, Kind kind);
// The last error in the logs has nothing to do with the network.
bool ends_in_other_error(const Story& story);
// One of a log's last lines that has this text as a whole word; empty if none has.
std::string closing_line_with(const Story& story, std::string_view word);

// How many lines without a sign of an error end the log, after the one with this index.
std::size_t ordinary_lines_at_end(const LogTail& log, std::size_t after);
// The last line in which a program reports an error, whichever program it is, unless the job went on.
std::optional<LogMatch> closing_report(const Story& story);
// For a log that is the only evidence.
bool log_ends_in_failure(const Story& story);
std::optional<LogMatch> mpi_abort_line(const Story& story);

} // namespace swhy
