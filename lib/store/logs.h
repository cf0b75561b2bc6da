// The ends of a job's output files.
#pragma once

#include "diagnose/evidence.h"
#include "store/access.h"

namespace swhy {

inline constexpr Bytes log_tail_size = 256 * kibibyte;

// Fills `logs` from a few of the files that the records or Slurm name, those of failed tasks first, and says
// in `missing` when there is none to read. The files are opened with no more than the owner's rights.
void read_logs(Evidence& evidence);
void read_logs(Evidence& evidence, store::UserFiles& files, Bytes tail_size);

// It has the id of the job or of its array, so no other job writes to it.
bool names_job(std::string_view path, const RecordKey& key);

// The last `size` bytes of a file or a pipe, from the start of a line.
Result<std::string> read_tail(int fd, Bytes size);
// Without CRs, NULs, colour codes and `srun --label` prefixes.
Strings clean_lines(std::string_view text);

} // namespace swhy
