// Versions: how they compare, and how a difference is put to the user. Nothing here touches a file.
#pragma once

#include "record/record.h"

namespace swhy::runtime {

// The dotted number that `text` begins with: "1.10.4" of "1.10.4-rc1".
std::string_view leading_version(std::string_view text);
// Negative, zero or positive, over the parts that both have: 3.11 equals 3.11.2.
int compare_versions(std::string_view left, std::string_view right);
// As much of it as must be the same on two hosts.
std::string significant(std::string_view version, Agreement agreement);
bool agree(std::string_view left, std::string_view right, Agreement agreement);

bool differs_from_reference(const RuntimeVersion& runtime);
// "/srv/julia/bin/julia -> /opt/julia-1.10/bin/julia"
std::string show_path(const std::string& path, const std::string& real_path);
// "1.12.5 on login, where you submitted (/srv/julia/bin/julia)"
std::string show_reference(const Reference& reference);
// What to tell the user at once, if the runtime differs from its reference or lacks what it needs.
std::optional<Notice> notice_for(const RuntimeVersion& runtime);

// Its library is known to be unable to use the --mpi type.
bool is_mislaunched(const MpiFacts& mpi);
Notice notice_for(const MpiFacts& mpi);

} // namespace swhy::runtime
