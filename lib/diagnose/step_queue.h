// The sruns of a job that wait for Slurm to start their steps.
#pragma once

#include "diagnose/story.h"

namespace swhy {

// At the record's last look. `process` is one of that record's.
bool waits_for_step(const Story& story, const Record& record, const ProcessState& process);

// For a stall. `record` is the one in which the srun waits.
std::string advice_for_denied_srun(const Story& story, const Record& record);

// For a script that ended without waiting for its sruns.
void note_abandoned_sruns(const Story& story, const Record& batch, Finding& cause);

// For a job that works: it may take so long because its steps run one at a time.
void note_waiting_steps(const Story& story, Finding& cause);

} // namespace swhy
