// What failed in a script that went on, as in `python3 x.py; echo done`.
#pragma once

#include "diagnose/story.h"

namespace swhy {

inline constexpr const char* script_went_on = "; the script went on to exit with 0";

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

// Run by the script itself or by a subshell.
bool is_command_of(const Record& batch, const Death& death);
// The death must be such a one, of the story's script.
Failure failure_of_command(const Story& story, const Death& death);

// Its log is worth reading for them, even if all else is well.
bool may_mask_failure(const Record& record);

} // namespace swhy
