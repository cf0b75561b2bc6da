// What failed in a script that went on, as in `python3 x.py; echo done`.
#pragma once

#include "diagnose/story.h"

namespace swhy {

struct MaskedFailure {
    std::string what; // "python3 failed"
    Finding warning;
};

// Of a script that exited with 0. The gravest first: a program, a command that timeout stopped, a line
// that the shell could not run, a tool such as cp.
std::vector<MaskedFailure> masked_failures(const Story& story);

// Where there are none: a sentence on a command that failed without a word in the log, as a probe does too.
std::optional<std::string> unexplained_exit(const Story& story);

// The first program to fail, as in `train; plot`, if that is neither the cause nor one of the above.
std::optional<Finding> earlier_failure(const Story& story, const Finding& cause);

// srun's word that it got no step, from Slurm or for a fault in its options.
std::optional<LogMatch> refusal_of_step(const Story& story);

// Its log is worth reading for them, even if all else is well.
bool may_mask_failure(const Record& record);

} // namespace swhy
