// The two things that a node ever asks of slurmctld, each through Slurm's own command and under a deadline.
#pragma once

#include "node/spool.h"

namespace swhy::node {

class Controller {
public:
    // `commands` is the folder of scontrol and scancel.
    Controller(std::string commands, Identity user) : commands_(std::move(commands)), user_(std::move(user))
    {
    }

    // One RPC. Fills in record.controller, or says in record.missing why not.
    void ask(const std::optional<Spool>& spool, Seconds now, Record& record) const;
    // Ends the step on all its nodes.
    void kill_step(const RecordKey& key) const;

private:
    Result<Output> call(const char* name, const Strings& arguments, Seconds timeout) const;

    std::string commands_;
    Identity user_;
};

// Takes what matters from the output of `scontrol show job`.
void read_job_description(std::string_view text, Seconds now, Record& record);

// Whether this node may ask now. It asks once for an array in ten seconds, and sixteen times in all.
bool take_turn(const std::string& ledger, const RecordKey& key, UnixMillis now);

} // namespace swhy::node
