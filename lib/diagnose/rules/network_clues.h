// What the network's rules share: the addresses in a log, and how a failed connection is put into words.
#pragma once

#include "diagnose/story.h"

namespace swhy::rules {

// An address and port in one of a log's last lines.
std::optional<Connection> endpoint_in_logs(const Story& story);
// The numbers in this text that are written as ports are: "port 29500", "host:29500", "('::', 29500)".
std::vector<std::uint16_t> ports_in(std::string_view text);

// " (login, where you submitted)", " (n2)" or nothing.
std::string owner_of(const Story& story, const Record& record, const std::string& address);
std::string attempt_sentence(const Story& story, const Record& record, const Connection& connection);
// Adds what is known of the other side, and what to try.
void advise_on_connection(const Story& story, const Record& record, const Connection& connection,
                          Finding& finding);
bool is_submit_host(const Record& record, const std::string& address);

} // namespace swhy::rules
