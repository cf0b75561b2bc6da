// Can every user publish to the store, and can those who may read it do so?
#include "query/checkup.h"

#include "base/format.h"
#include "store/access.h"
#include "store/barriers.h"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <sys/statvfs.h>

namespace swhy::query {
namespace {

// Whether what is written below a user's folder will be the group's to read, judged by its top two levels.
bool passes_on_group(const std::string& folder, gid_t group)
{
    Strings paths{folder};
    for (const std::string& name : list_folder(folder).value_or({}))
        paths.push_back(format("{}/{}", folder, name));
    return std::all_of(paths.begin(), paths.end(), [&](const std::string& path) {
        constexpr mode_t needed = S_ISGID | S_IRGRP;
        struct stat status {};
        return lstat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) ||
               (status.st_gid == group && (status.st_mode & needed) == needed);
    });
}

bool is_open_to_owner(const std::string& folder)
{
    struct stat status {};
    return lstat(folder.c_str(), &status) != 0 || (status.st_mode & S_IRWXU) == S_IRWXU;
}

// Any user can choose what follows the number in a folder's name, and root will paste this.
std::string shell_word(const std::string& path)
{
    const auto is_plain = [](unsigned char letter) {
        return std::isalnum(letter) || std::strchr("/._-", letter);
    };
    if (std::all_of(path.begin(), path.end(), is_plain))
        return path;
    std::string word = "$'";
    for (const unsigned char letter : path)
        word += is_plain(letter) ? std::string(1, static_cast<char>(letter))
                                 : format("\\x{:02x}", unsigned{letter});
    return word + "'";
}

std::string with_others(std::size_t count, const std::string& command_for_first, std::string lead = "")
{
    if (count > 1)
        lead += lead.empty() ? "For each, as for the first" : ", for each as for the first";
    return lead.empty() ? command_for_first : format("{}: {}", lead, command_for_first);
}

std::string fix_for(const std::vector<store::Distrusted>& folders)
{
    const std::string path = shell_word(folders[0].path);
    switch (folders[0].reason) {
    case store::Distrusted::Reason::link:
        return "Put the folder itself there, or remove the link.";
    case store::Distrusted::Reason::open_to_all:
        return with_others(folders.size(), "chmod -R g-w,o-rwx " + path,
                           "If nobody has tampered with the records");
    case store::Distrusted::Reason::foreign:
        break;
    }
    return with_others(
        folders.size(), format("chown -hR {} {}", folders[0].claimed_user, path),
        "A folder that another user made can be removed. If a copy or a restore changed the owner");
}

// A line for each kind of flaw, or a folder that any user can make would hide the others.
std::vector<Checkup> check_users_folders(Session& session, std::optional<gid_t> readers)
{
    Strings locked;
    Strings closed_to_readers;
    for (const store::Area& area : session.areas()) {
        if (!area.path.starts_with(session.config.store))
            continue;
        if (!is_open_to_owner(area.path))
            locked.push_back(area.path);
        else if (readers && !passes_on_group(area.path, *readers))
            closed_to_readers.push_back(area.path);
    }
    std::vector<Checkup> flaws;
    if (!locked.empty())
        flaws.push_back(
            {Grade::warning,
             format("The owner is shut out of {}, so records are neither published nor read there.",
                    store::first_and_others(locked[0], locked.size())),
             with_others(locked.size(),
                         format("chmod {} {}", readers ? "u+rwx,g+rxs" : "u+rwx", shell_word(locked[0])))});
    if (readers && !closed_to_readers.empty())
        flaws.push_back(
            {Grade::warning,
             format("Support staff cannot read {}, made before the store was setgid.",
                    store::first_and_others(closed_to_readers[0], closed_to_readers.size())),
             with_others(
                 closed_to_readers.size(),
                 format("chgrp -hR {0} {1} && chmod -R g+rX {1} && find {1} -type d -exec chmod g+s {{}} +",
                        *readers, shell_word(closed_to_readers[0])))});
    std::map<store::Distrusted::Reason, std::vector<store::Distrusted>> by_reason;
    if (const store::Claims& claims = session.claims_of(session.owner_in_view()))
        for (store::Distrusted& folder : store::find_distrusted(*claims))
            by_reason[folder.reason].push_back(std::move(folder));
    for (const auto& [reason, folders] : by_reason)
        flaws.push_back(
            {Grade::warning,
             format("Nothing is read from {}. New records go to a spare folder.", store::in_words(folders)),
             fix_for(folders)});
    return flaws;
}

Checkup check_top_folder(const Config& config, const struct stat& status)
{
    const std::string& path = config.store;
    const bool shared = (status.st_mode & S_ISGID) != 0;
    if ((status.st_mode & 01777) != 01777)
        return {Grade::fault,
                format("{} has mode {:o}, so {}.", path, status.st_mode & 07777,
                       (status.st_mode & 0777) == 0777 ? "users can remove each other's folders"
                                                       : "not every user can publish and read"),
                format("chmod {} {}", shared ? 3777 : 1777, path)};
    struct statvfs space {};
    if (statvfs(path.c_str(), &space) == 0 && (space.f_flag & ST_RDONLY))
        return {Grade::fault, path + " is read-only here.", "Mount it for writing on the compute nodes."};
    if ((space.f_blocks > 0 && space.f_bavail == 0) || (space.f_files > 0 && space.f_favail == 0))
        return {Grade::fault, path + " is full. Records wait in the nodes' spools.",
                "Make room, with swhy prune for one."};
    if (const std::string& name = config.support_group; !name.empty()) {
        const auto group = store::find_group(name);
        if (!group)
            return {Grade::fault, format("There is no group {}.", name),
                    "Correct support_group in swhy.toml."};
        if (!shared || status.st_gid != *group)
            return {Grade::fault, format("{} cannot read {}.", name, path),
                    format("chgrp {0} {1} && chmod 3777 {1}", name, path)};
    }
    const std::string readers =
        config.support_group.empty() ? std::to_string(status.st_gid) : config.support_group;
    return {Grade::ok, format("{}, with {} free{}.", path, format_size(space.f_bavail * space.f_frsize),
                              shared ? format("; group {} reads all records", readers) : "")};
}

} // namespace

std::vector<Checkup> check_up_store(Session& session)
{
    const std::string& path = session.config.store;
    if (session.config.unreadable)
        return {
            {Grade::unknown, "Only swhy.toml can say where it is.", "Run this again when that can be read."}};
    if (path.empty())
        return {{Grade::warning,
                 "None is configured, so records go to ~/.local/state/swhy of each user, where "
                 "support staff and swhy nodes do not see them.",
                 "Make a folder with mode 1777 on a shared filesystem, and set store in swhy.toml."}};
    struct stat status {};
    if (stat(path.c_str(), &status) != 0)
        return {{Grade::fault, system_error(path).message + ". Records wait in the nodes' spools.",
                 format("Mount it, or make it: install -d -m 1777 {}", path)}};
    if (!S_ISDIR(status.st_mode))
        return {
            {Grade::fault, path + " is not a folder.", "Set store in swhy.toml to a folder with mode 1777."}};

    Checkup top = check_top_folder(session.config, status);
    const bool sound = top.status == Grade::ok;
    // While the store has a fault, its group may be the wrong one.
    std::vector<Checkup> lines = check_users_folders(
        session, sound && (status.st_mode & S_ISGID) ? std::optional(status.st_gid) : std::nullopt);
    if (!sound || lines.empty())
        lines.insert(lines.begin(), std::move(top));
    return lines;
}

} // namespace swhy::query
