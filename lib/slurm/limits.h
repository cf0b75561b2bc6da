// The limits of QOS and associations, from Slurm's text.
#pragma once

#include "diagnose/policy.h"

namespace swhy::slurm {

// `scontrol --oneliner show assoc_mgr flags=assoc,qos users=NAME`, for the user with this id.
void take_limits(std::string_view text, std::uint32_t user, Policy& policy);

// What only sacctmgr shows, from `--noheader --parsable2` with these columns.
inline constexpr std::string_view qos_columns =
    "Name,Flags,MaxTRESPerUser,MaxTRESPerAccount,MaxSubmitJobsPerUser,MaxSubmitJobsPerAccount";
inline constexpr std::string_view choice_columns = "Account,Partition,QOS";
void take_qos_details(std::string_view text, Policy& policy);
void take_qos_choices(std::string_view text, Policy& policy);

} // namespace swhy::slurm
