// What failed in a script that went on to exit with 0, as in `python3 x.py; echo done`.
#pragma once

#include "diagnose/story.h"

namespace swhy {

struct MaskedFailure {
    std::string what; // "python3 failed"
    Finding warning;
};

// The gravest first: a program, a line that the shell could not run, a tool such as cp.
std::vector<MaskedFailure> masked_failures(const Story& story);

// Where there are none: a sentence on a command that failed without a word in the log, as a probe does too.
std::optional<std::string> unexplained_exit(const Story& story);

// Its log is worth reading for them, even if all else is well.
bool may_mask_failure(const Record& record);

} // namespace swhy
