// Where records live. docs/record-format.md is the reference.
//
//     STORE/UID/CLUSTER/4/4182/4190_7.r0.batch.1767225600000.n2.ok.json
//     STORE/UID/CLUSTER/4/4190.part -> 4182
#pragma once

#include "base/file.h"
#include "record/record.h"

#include <sys/stat.h>

namespace swhy::store {

inline constexpr std::uint32_t jobs_per_bucket = 1000;
inline constexpr std::string_view part_suffix = ".part";

// The id that people know a job by: its array's, its heterogeneous job's, or its own.
std::uint32_t family_of(const RecordKey& key);

// Any text as one harmless part of a file's name, and back.
std::string escape(std::string_view text);
std::string unescape(std::string_view name);

// What a file's name says, so that most files need not be opened.
struct FileName {
    RecordKey key; // Without owner and cluster.
    bool healthy = false;
};

std::string file_name(const RecordKey& key, bool healthy);
std::optional<FileName> parse_file_name(std::string_view name, std::uint32_t family);

// ~/.local/state/swhy of this user; empty if the user has no home.
std::string home_folder(std::uint32_t user);
// The user that a name in the store claims: "1000", or "1000.Xy12ab" where "1000" was squatted.
std::optional<std::uint32_t> claimed_user(std::string_view name);
// A real folder of this user's, in which nobody else can put anything.
bool is_own_folder(const struct stat& status, std::uint32_t user);

} // namespace swhy::store
