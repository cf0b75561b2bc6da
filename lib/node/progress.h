// How a step's progress enters its record: the same in the watcher, and in the plugin for a brief step.
#pragma once

#include "node/channel.h"

namespace swhy::node {

// Takes the message's tasks, first task and ending.
void add_news(const Message& message, Record& record);
bool all_tasks_ended(const Record& record);

// A task that has ended gets the tracer's time, and the name of the program that it had become.
void match_deaths_to_tasks(Record& record);
// Once the tasks have ended and the tracer is drained.
void settle_endings(Record& record);
// Slurm kills what a script left behind without waiting long for the watcher. The tracer has those deaths.
void add_missed_leftovers(Record& batch);
// From srun's patterns, for the first task that failed.
void name_output_files(Record& record);

} // namespace swhy::node
