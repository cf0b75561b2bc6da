// The lines that swhy adds to a job's own output.
#pragma once

#include "diagnose/verdict.h"
#include "helpers/inspect/request.h"

namespace swhy::inspect {

// A few lines with the cause and the command that tells more; nothing where nothing went wrong.
std::string epilogue(const Verdict& verdict, bool told_of_refusal = false);

// Lines for the warnings in these records that `told` lacks: nodes that say the same are folded, and one
// output gets only a few lines in all.
std::string new_warnings(const std::vector<Record>& records, Told& told);
bool has_new_warnings(const std::vector<Record>& records, Told told);

} // namespace swhy::inspect
