// What one line of a job's log is, taken by itself.
#pragma once

#include <string>

namespace swhy {

enum class Author { job, srun, slurmstepd, swhy };

Author author_of(std::string_view line);
// "cp" for "/bin/cp: cannot stat".
std::string_view signer_of(std::string_view line);
inline bool is_the_jobs(std::string_view line)
{
    return author_of(line) == Author::job;
}

// The line that swhy writes when that job fails.
bool is_verdict_on(std::string_view job, std::string_view line);

bool is_indented(std::string_view line);
// A row of dashes or the like, as Open MPI draws around its reports.
bool is_rule(std::string_view line);
// Of a stack trace.
bool is_frame(std::string_view line);
bool tells_of_mpi_abort(std::string_view line);

// Any sign of an error. It picks the line to quote, once a failure is known.
bool reads_like_error(std::string_view line);
// "train error: 0.7", "finished with 0 errors"
bool only_counts_errors(std::string_view line);
// "ERROR: no input", "gcc: error: ..." or "KeyError: 'x'", but not "RMS error: 1e-9" or "Test Error: high".
bool is_error_report(std::string_view line);

} // namespace swhy
