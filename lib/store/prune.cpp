#include "store/prune.h"

#include "base/format.h"
#include "store/access.h"

#include <cerrno>
#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

namespace swhy::store {
namespace {

// Held open, so that its owner cannot swap it for a link while we work in it.
class Folder {
public:
    Folder(const Folder* parent, const std::string& name)
        : path(parent ? format("{}/{}", parent->path, name) : name)
    {
        Fd fd(openat(parent ? parent->fd() : AT_FDCWD, name.c_str(),
                     O_RDONLY | O_DIRECTORY | O_CLOEXEC | (parent ? O_NOFOLLOW : 0)));
        stream_ = fd ? fdopendir(fd.get()) : nullptr;
        if (!stream_) {
            if (errno != ENOTDIR && errno != ELOOP && errno != ENOENT)
                problem = system_error(path).message;
            return;
        }
        fd.release();
        while (const dirent* entry = readdir(stream_))
            if (const std::string_view found = entry->d_name; found != "." && found != "..")
                names.emplace_back(found);
    }
    Folder(const Folder&) = delete;
    ~Folder()
    {
        if (stream_)
            closedir(stream_);
    }

    int fd() const { return dirfd(stream_); }
    std::optional<struct stat> status_of(const std::string& name) const
    {
        struct stat status {};
        return fstatat(fd(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 ? std::optional(status)
                                                                              : std::nullopt;
    }

    std::string path;
    std::string problem;
    Strings names;

private:
    DIR* stream_ = nullptr;
};

class Pruner {
public:
    Pruner(UnixMillis before, bool dry_run, Pruned& pruned)
        : before_(before), dry_run_(dry_run), pruned_(pruned)
    {
    }

    void prune_area(const Folder& area)
    {
        note(area.problem);
        for (const std::string& cluster_name : area.names) {
            const Folder cluster(&area, cluster_name);
            note(cluster.problem);
            for (const std::string& name : cluster.names)
                if (parse_integer<std::uint32_t>(name))
                    prune_bucket(cluster, name);
        }
    }

private:
    void note(const std::string& problem)
    {
        constexpr std::size_t most = 20;
        if (!problem.empty() && pruned_.problems.size() < most)
            pruned_.problems.push_back(problem);
    }

    bool is_old(const Folder& folder, const std::string& name) const
    {
        const auto status = folder.status_of(name);
        return status && modified_at(*status) < before_;
    }

    bool remove(const Folder& folder, const std::string& name, int flags = 0)
    {
        if (dry_run_ || unlinkat(folder.fd(), name.c_str(), flags) == 0)
            return true;
        if (errno != ENOENT && errno != ENOTEMPTY && errno != ENOTDIR)
            note(system_error(format("{}/{}", folder.path, name)).message);
        return false;
    }

    void prune_bucket(const Folder& cluster, const std::string& bucket_name)
    {
        const Folder bucket(&cluster, bucket_name);
        note(bucket.problem);
        bool emptied = true;
        for (const std::string& name : bucket.names) {
            if (parse_integer<std::uint32_t>(name))
                emptied &= prune_job(bucket, name);
            else
                emptied &= name.ends_with(part_suffix) && is_old(bucket, name) && remove(bucket, name);
        }
        // One that was empty already may be a publisher's, made a moment ago.
        if (emptied && (!bucket.names.empty() || is_old(cluster, bucket_name)))
            remove(cluster, bucket_name, AT_REMOVEDIR);
    }

    bool prune_job(const Folder& bucket, const std::string& job_name)
    {
        const Folder job(&bucket, job_name);
        note(job.problem);
        std::vector<std::pair<const std::string*, Bytes>> files;
        for (const std::string& name : job.names) {
            const auto status = job.status_of(name);
            const bool draft = name.starts_with('.') && name.ends_with(".tmp");
            if (!status || (!draft && !parse_file_name(name, 0)))
                continue;
            if (modified_at(*status) >= before_)
                return false;
            files.emplace_back(&name, status->st_size);
        }
        if (files.empty() && !is_old(bucket, job_name))
            return false;
        const std::size_t removed_before = pruned_.files;
        for (const auto& [name, size] : files)
            if (remove(job, *name)) {
                ++pruned_.files;
                pruned_.size += size;
            }
        pruned_.jobs += pruned_.files > removed_before ? 1 : 0;
        return remove(bucket, job_name, AT_REMOVEDIR);
    }

    UnixMillis before_;
    bool dry_run_;
    Pruned& pruned_;
};

} // namespace

void prune(const Area& area, UnixMillis before, bool dry_run, Pruned& pruned)
{
    const ActingAs acting(area.owner, area.group);
    const Folder folder(nullptr, area.path);
    const auto status = folder.names.empty() ? std::nullopt : folder.status_of(".");
    if (!status || is_own_folder(*status, area.owner))
        Pruner(before, dry_run, pruned).prune_area(folder);
}

} // namespace swhy::store
