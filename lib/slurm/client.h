// Asking Slurm, through its commands and always under a deadline.
#pragma once

#include "slurm/jobs.h"

namespace swhy::slurm {

// An Error's code where the command is not installed, or accounting is not set up.
inline constexpr int not_here = 2; // ENOENT

struct Client {
    std::string cluster; // Empty: this host's.
    Seconds timeout = 10;

    // What a command of Slurm's printed, with none of the caller's format variables in force.
    Result<std::string> ask(Strings arguments) const;

    // The job, with all its tasks or parts; nothing if the controller does not know it.
    Result<Jobs> controller(std::uint32_t id) const;
    // All that the controller still knows of this user's jobs, in brief.
    Result<Jobs> queue(std::uint32_t user) const;
    Result<Jobs> accounting(const std::vector<std::uint32_t>& ids) const;
    // Without steps.
    Result<Jobs> history(std::uint32_t user, UnixMillis since) const;
    // Which of these nodes are down or drained, and why.
    StringMap down_nodes(const std::string& nodes) const;
    // Partitions, nodes and reservations; none if the controller does not answer.
    Policy policy(std::string user_name) const;
    // Of the user's accounts and of every QOS. The controller sends all that it has.
    void add_limits(std::uint32_t user, Policy& policy) const;
    // The flags of each QOS, and those that the user may choose. slurmdbd is slow to tell.
    void add_details(Policy& policy) const;
    // `scontrol show config`.
    Result<StringMap> settings() const;
};

// The path of slurm.conf, if it is in a usual place.
std::string config_file();
// From slurm.conf or a job's environment, without asking; empty if neither says.
std::string local_cluster();

} // namespace swhy::slurm
