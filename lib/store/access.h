// Who may read whose records, and with which rights.
#pragma once

#include "base/process.h"
#include "config/config.h"

namespace swhy::store {

std::string user_name(std::uint32_t user); // The number, if it has no name.
std::optional<std::uint32_t> find_user(const std::string& name_or_id);
std::optional<Identity> identity_of(std::uint32_t user);
std::optional<gid_t> find_group(const std::string& name_or_id);

// The caller is root, or support staff.
bool reads_all(const Config& config);

// While it lives, root's thread has only this user's rights over files: a user's links then lead nowhere
// new, and root-squash is no obstacle. Other callers stay as they are.
class ActingAs {
public:
    ActingAs(uid_t user, gid_t group);
    ActingAs(const ActingAs&) = delete;
    ~ActingAs();

private:
    bool changed_;
    uid_t previous_user_ = 0;
    gid_t previous_group_ = 0;
};

// Opens the files that one user's records name. For root, a child that has fully become the user does
// the opening. Anyone else opens as themselves, and gets only files that belong to that user.
class UserFiles {
public:
    explicit UserFiles(std::optional<std::uint32_t> owner) : owner_(owner) {}
    UserFiles(const UserFiles&) = delete;
    ~UserFiles();

    // Regular files alone.
    Result<Fd> open(const std::string& path);

private:
    Status start_child();
    Result<Fd> ask_child(const std::string& path);

    std::optional<std::uint32_t> owner_;
    pid_t child_ = 0;
    Fd channel_;
};

} // namespace swhy::store
