// Why records that exist may be out of a reader's reach.
#pragma once

#include "store/index.h"

namespace swhy::store {

// It has a user's number for its name, but somebody else may have filled it, so it is not read.
struct Distrusted {
    enum class Reason { link, foreign, open_to_all };

    std::string path;
    Reason reason = Reason::foreign;
    std::uint32_t claimed_user = 0;
    uid_t holder = 0;
};

std::vector<Distrusted> find_distrusted(const std::vector<Claim>& claims);

// "PATH, since it belongs to bob and not to alice". There must be one.
std::string in_words(const std::vector<Distrusted>& folders);

// What keeps the caller from the records behind these claims, given the areas among them. Each is worded for
// an answer's `missing`.
Strings find_barriers(const Claims& claims, const std::vector<Area>& areas);

// "PATH", or "PATH and 2 other folders".
std::string first_and_others(const std::string& first, std::size_t count);

} // namespace swhy::store
