// Causes in the network: net.no-interface, net.port-in-use and net.unreachable.
#pragma once

#include "diagnose/story.h"

namespace swhy::rules {

std::optional<Finding> no_interface(const Story& story);
std::optional<Finding> port_in_use(const Story& story);
// For a job that failed, hit its time limit or is running: only where a connection ended or hung it.
std::optional<Finding> unreachable(const Story& story);
// Each address and port that the job was still failing to reach when it was last seen.
std::vector<Finding> connection_trouble(const Story& story);
// Workers that ended just after the submit host closed their connections. The summary is the same for all.
std::optional<Finding> lost_driver(const Story& story);

} // namespace swhy::rules
