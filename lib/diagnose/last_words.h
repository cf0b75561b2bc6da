// The lines of a job's log that are worth quoting.
#pragma once

#include "diagnose/story.h"

namespace swhy {

// Neither Slurm's nor swhy's, nor signed by one of the `ignored` programs, as in "cp: cannot stat".
bool is_own_line(const Story& story, std::string_view line, const Strings& ignored);

// Both take only the job's own lines.
std::optional<LogMatch> last_error(const Story& story, const Strings& ignored = {});
// A reason need not read like an error, as in `echo "set DATA first"; exit 1`.
std::optional<LogMatch> last_line(const Story& story, const Strings& ignored = {});
// The last error that can be this failure's: not what the shell or another of the script's tools said.
std::optional<LogMatch> own_error(const Story& story, const Failure& failure);
// The same for a failure that the job went on from: anywhere in the log, but surely a report of an error.
std::optional<LogMatch> own_report(const Story& story, const Failure& failure);
// The log's first such report, whoever made it.
std::optional<LogMatch> first_report(const Story& story);
// A program that the script got past, if the log's error may be its and not this failure's; else null.
const Death* earlier_author(const Story& story, const Failure& failure);
// The first line that `program` signed.
std::optional<LogMatch> first_complaint_of(const Story& story, std::string_view program);
// srun's first error, unless it also reports on a task, which shows that it ran one.
std::optional<LogMatch> first_objection_of_srun(const Story& story);
// The batch script's first complaint of a command, file or folder that is not there.
std::optional<LogMatch> first_complaint_of_shell(const Story& story);
// What a signature advises for that very line.
std::optional<std::string> advice_on(const Story& story, const LogMatch& line);
// The line that swhy wrote when the job failed. It outlasts the records, and is only ever quoted.
std::optional<LogMatch> verdict_at_the_time(const Story& story);
// MPI's report of an abort has no reason in it, but programs print theirs just before. Nothing for another
// line.
std::optional<std::string> words_before_abort(const LogMatch& error);

// Sentences of evidence that quote the lines which best explain a failure.
Strings quote_last_words(const Story& story, const Failure& failure);
LastMessage as_message(const LogMatch& line, bool is_error);
// What a cause quotes as the program's reason to exit or abort, unless the line may be another task's.
std::optional<LastMessage> message_behind(const Story& story, const Finding& cause);
// Says so, if the cause quotes a log that other tasks write to.
void admit_shared_log(const Story& story, Finding& cause);

} // namespace swhy
