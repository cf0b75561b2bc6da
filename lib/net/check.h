// `swhy check`: a short job of probes, steered through srun's own standard input and output, which work on
// any cluster where Slurm does.
#pragma once

#include "config/config.h"
#include "net/survey.h"
#include "runtime/check.h"

namespace swhy::net {

struct CheckedHost {
    Host host;
    runtime::NodeCheck runtime;
};

struct CheckReport {
    std::string job;
    Mode mode = Mode::on;           // The site's, in the job's partition.
    std::vector<CheckedHost> hosts; // The submit host, then the nodes.
    SurveyReport survey;            // With the runtimes' findings too.
};

// Refuses a word that srun would take for a program, and run.
Status check_srun_options(const Strings& options);

// Waits for as long as the job is queued. srun's messages go to the caller's standard error.
Result<CheckReport> run_check(const Config& config, const Strings& srun_options, const Strings& command);

// What swhy-probe does on each node.
Status run_probe(const Config& config, const std::string& token, const Strings& command);

void describe(Fields& field, CheckedHost& checked);
void describe(Fields& field, CheckReport& report);

} // namespace swhy::net
