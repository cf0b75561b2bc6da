#include "store/barriers.h"

#include "base/format.h"
#include "store/access.h"

#include <cerrno>

namespace swhy::store {
namespace {

using Reason = Distrusted::Reason;

std::string why_distrusted(const Distrusted& folder)
{
    switch (folder.reason) {
    case Reason::link:
        return "is a symbolic link";
    case Reason::open_to_all:
        return "is open for anyone to write";
    case Reason::foreign:
        break;
    }
    return format("belongs to {} and not to {}", user_name(folder.holder), user_name(folder.claimed_user));
}

} // namespace

std::vector<Distrusted> find_distrusted(const std::vector<Claim>& claims)
{
    std::vector<Distrusted> found;
    for (const Claim& claim : claims) {
        const struct stat& status = claim.status;
        if (is_own_folder(status, claim.user) || !(S_ISDIR(status.st_mode) || S_ISLNK(status.st_mode)))
            continue;
        const Reason reason = S_ISLNK(status.st_mode)       ? Reason::link
                              : status.st_uid != claim.user ? Reason::foreign
                                                            : Reason::open_to_all;
        found.push_back({claim.path, reason, claim.user, status.st_uid});
    }
    return found;
}

std::string in_words(const std::vector<Distrusted>& folders)
{
    return format("{}, since {} {}", first_and_others(folders[0].path, folders.size()),
                  folders.size() == 1 ? "it" : "the first", why_distrusted(folders[0]));
}

Strings find_barriers(const Claims& claims, const std::vector<Area>& areas)
{
    constexpr std::string_view remedy = "an admin gets the fix from swhy doctor";
    if (!claims)
        return {format("the store, which cannot be read: {}", claims.error().message)};
    Strings closed;
    for (const Area& area : areas) {
        const ActingAs acting(area.owner, area.group);
        if (const auto names = list_folder(area.path); !names && names.error().code == EACCES)
            closed.push_back(area.path);
    }
    Strings barriers;
    if (!closed.empty())
        barriers.push_back(format("the records in {}, which you may not read: {}",
                                  first_and_others(closed[0], closed.size()), remedy));
    if (const auto distrusted = find_distrusted(*claims); !distrusted.empty())
        barriers.push_back(format("any records in {}: {}", in_words(distrusted), remedy));
    return barriers;
}

std::string first_and_others(const std::string& first, std::size_t count)
{
    // Any user can choose what follows the number in a folder's name.
    const std::string path = printable(first);
    return count == 1 ? path : format("{} and {}", path, format_count(count - 1, "other folder"));
}

} // namespace swhy::store
