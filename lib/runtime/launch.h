// What the plugin asks on the launch path of every job. Nothing here needs libelf.
#pragma once

#include "record/record.h"
#include "runtime/table.h"

namespace swhy::runtime {

// Says what is wrong with a --require-runtime, without naming the option.
Status check_requirements(std::string_view list, const Config& config);

// On the submit host: the runtimes on PATH, and the one that is submitting.
std::vector<RuntimeVersion> survey(const Config& config, const Environment& environment);
// In srun: what the step's command or its #! line is on this host.
std::vector<RuntimeVersion> survey_command(const Config& config, const Environment& environment,
                                           const Strings& command);

Strings cpu_features();
// Sets record.runtime.lacking_cpu_features, from record.submission->cpu_features.
void note_cpu(Record& record);

struct LaunchCheck {
    RuntimeFacts facts; // Begins as a copy of the record's.
    std::vector<Notice> warnings;
    std::optional<Notice> refusal;
};

void describe(Fields& field, LaunchCheck& check);

// Once per node, as the user, in the job's namespaces and working folder. It may run a shim, for 1 s at
// most. If facts.wants_inspection is set, inspect() should follow at once, however short the step is.
LaunchCheck check_launch(const Config& config, const Environment& environment, const Record& record,
                         RuntimeCheck mode, std::string_view requirements);

// These go by name alone and open no file. With a Runtimes, they know a site's rows too.
bool is_runtime_program(const Runtimes& runtimes, const Program& program);
bool is_telling_library(std::string_view path);
bool is_telling_library(const Runtimes& runtimes, std::string_view path);

} // namespace swhy::runtime
