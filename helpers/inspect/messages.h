// The lines that swhy adds to a job's own output.
#pragma once

#include "diagnose/verdict.h"
#include "record/record.h"

#include <set>

namespace swhy::inspect {

// A few lines with the cause and the command that tells more; nothing where nothing went wrong.
std::string epilogue(const Verdict& verdict);

// Prints each node's warnings once, with nodes that say the same folded, and only a few lines in all.
class NoticePrinter {
public:
    // The lines for what is new in these records. `skip_network` leaves out what the nodes print themselves.
    std::string lines_for(const std::vector<Record>& records, bool skip_network);

private:
    std::set<std::pair<std::string, std::string>> told_;
    std::size_t lines_ = 0;
};

// "123" or "123_7": the job as its owner knows it.
std::string job_label(const RecordKey& key);

} // namespace swhy::inspect
