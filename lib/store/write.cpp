#include "store/write.h"

#include "base/format.h"
#include "store/layout.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <sys/random.h>
#include <unistd.h>

namespace swhy::store {
namespace {

struct UserFolder {
    std::string path;
    mode_t mode = 0700;
};

// Modes are set as files are made: a chmod by someone outside the store's group would clear setgid.
class KnownUmask {
public:
    KnownUmask() = default;
    KnownUmask(const KnownUmask&) = delete;
    ~KnownUmask() { umask(previous_); }

private:
    mode_t previous_ = umask(022);
};

std::optional<UserFolder> own_folder(std::string path, std::uint32_t owner)
{
    struct stat status {};
    if (lstat(path.c_str(), &status) != 0 || !is_own_folder(status, owner))
        return std::nullopt;
    return UserFolder{std::move(path), (status.st_mode & S_ISGID) ? 0750U : 0700U};
}

Result<UserFolder> folder_in_home(std::uint32_t owner)
{
    const std::string path = home_folder(owner);
    if (path.empty())
        return Error{format("no store is configured, and user {} has no home folder", owner), ENOENT};
    const std::string home(dir_name(dir_name(dir_name(path))));
    if (!exists(home))
        return system_error(home);
    return UserFolder{path};
}

Result<UserFolder> folder_in_store(const std::string& store, std::uint32_t owner)
{
    const std::string usual = format("{}/{}", store, owner);
    if (auto folder = own_folder(usual, owner))
        return *folder;

    struct stat status {};
    if (stat(store.c_str(), &status) != 0)
        return system_error("the store " + store);
    const mode_t mode = (status.st_mode & S_ISGID) ? 0750 : 0700;
    if (mkdir(usual.c_str(), mode) == 0)
        return UserFolder{usual, mode};
    if (errno != EEXIST)
        return system_error(usual);

    // Another node was quicker, or another user has taken the name.
    for (const std::string& name : list_folder(store).value_or({}))
        if (claimed_user(name) == owner)
            if (auto folder = own_folder(format("{}/{}", store, name), owner))
                return *folder;
    std::uint64_t unguessable = 0;
    if (getrandom(&unguessable, sizeof unguessable, GRND_NONBLOCK) < 0)
        unguessable = static_cast<std::uint64_t>(monotonic_now() * 1e9);
    const std::string spare = format("{}.{:016x}", usual, unguessable);
    if (mkdir(spare.c_str(), mode) != 0)
        return system_error(spare);
    return UserFolder{spare, mode};
}

Result<UserFolder> user_folder(const Config& config, std::uint32_t owner)
{
    return config.store.empty() ? folder_in_home(owner) : folder_in_store(config.store, owner);
}

std::string job_path(const UserFolder& user, const RecordKey& key, std::uint32_t id)
{
    return format("{}/{}/{}/{}", user.path, escape(key.cluster), id / jobs_per_bucket, id);
}

// Makes `path`, and what is absent between it and the user's folder.
Status make_inside(const UserFolder& user, const std::string& path)
{
    if (path.size() <= user.path.size())
        return make_folders(user.path, user.mode);
    const auto made = [&] { return mkdir(path.c_str(), user.mode) == 0 || errno == EEXIST; };
    if (made())
        return Done{};
    if (errno != ENOENT)
        return system_error(path);
    if (auto parent = make_inside(user, std::string(dir_name(path))); !parent)
        return parent;
    return made() ? Status(Done{}) : system_error(path);
}

// Leads from the raw id of an array's task, or of a heterogeneous job's part, to the folder that holds it.
void leave_signpost(const UserFolder& user, const RecordKey& key)
{
    const std::string path = format("{}{}", job_path(user, key, key.job), part_suffix);
    const std::string family = std::to_string(family_of(key));
    if (symlink(family.c_str(), path.c_str()) == 0)
        return;
    const bool retry = errno == EEXIST ? read_link(path) != family && unlink(path.c_str()) == 0
                                       : static_cast<bool>(make_inside(user, std::string(dir_name(path))));
    // Without it, the record is still found under the id that people know.
    [[maybe_unused]] const bool made = retry && symlink(family.c_str(), path.c_str()) == 0;
}

} // namespace

Status write(const Config& config, const RecordKey& key, std::string_view serialized, bool healthy)
{
    const KnownUmask known_umask;
    const auto user = user_folder(config, key.owner);
    if (!user)
        return user.error();
    const std::string folder = job_path(*user, key, family_of(key));
    if (auto made = make_inside(*user, folder); !made)
        return made;
    if (family_of(key) != key.job)
        leave_signpost(*user, key);
    auto written = replace_file(folder + "/" + file_name(key, healthy), serialized, user->mode & 0666);
    if (written)
        unlink((folder + "/" + file_name(key, !healthy)).c_str());
    return written;
}

std::size_t count_step_records(const Config& config, const RecordKey& key)
{
    const KnownUmask known_umask;
    const auto user = user_folder(config, key.owner);
    if (!user)
        return 0;
    // Further apart than any clock skew, it is an earlier job with the same id.
    constexpr double same_launch = 3'600'000;
    const Strings names = list_folder(job_path(*user, key, family_of(key))).value_or({});
    return std::count_if(names.begin(), names.end(), [&](const std::string& name) {
        const auto file = parse_file_name(name, family_of(key));
        return file && file->key.job == key.job && file->key.restart == key.restart &&
               file->key.step == key.step && file->key.node != key.node &&
               std::abs(static_cast<double>(file->key.started) - static_cast<double>(key.started)) <
                   same_launch;
    });
}

} // namespace swhy::store
