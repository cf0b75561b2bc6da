#include "store/index.h"

#include "base/format.h"
#include "store/access.h"

#include <algorithm>
#include <cerrno>
#include <tuple>
#include <unistd.h>

namespace swhy::store {
namespace {

std::string bucket_path(const Area& area, std::string_view cluster, std::uint32_t id)
{
    return format("{}/{}/{}", area.path, escape(cluster), id / jobs_per_bucket);
}

Strings clusters_in(const Area& area, std::string_view wanted)
{
    if (!wanted.empty())
        return {std::string(wanted)};
    Strings clusters;
    for (const std::string& name : list_folder(area.path).value_or({}))
        if (escape(unescape(name)) == name)
            clusters.push_back(unescape(name));
    return clusters;
}

// The folders in `path` whose names are numbers, the latest first.
std::vector<std::pair<UnixMillis, std::uint32_t>> numbered_folders(const std::string& path)
{
    std::vector<std::pair<UnixMillis, std::uint32_t>> folders;
    for (const std::string& name : list_folder(path).value_or({})) {
        const auto number = parse_integer<std::uint32_t>(name);
        struct stat status {};
        if (number && lstat(format("{}/{}", path, name).c_str(), &status) == 0 && S_ISDIR(status.st_mode))
            folders.emplace_back(modified_at(status), *number);
    }
    std::sort(folders.rbegin(), folders.rend());
    return folders;
}

// The numbers that name entries of `path`, from `start` on, upwards or downwards.
std::vector<std::uint32_t> numbers_from(const std::string& path, std::uint32_t start, bool upwards)
{
    std::vector<std::uint32_t> numbers;
    for (const std::string& name : list_folder(path).value_or({}))
        if (const auto number = parse_integer<std::uint32_t>(name);
            number && (upwards ? *number >= start : *number <= start))
            numbers.push_back(*number);
    std::ranges::sort(numbers);
    if (!upwards)
        std::ranges::reverse(numbers);
    return numbers;
}

} // namespace

UnixMillis modified_at(const struct stat& status)
{
    constexpr std::int64_t far = 100'000'000'000; // A user can set any time; this keeps the product defined.
    return std::clamp<std::int64_t>(status.st_mtim.tv_sec, 0, far) * 1000 +
           status.st_mtim.tv_nsec / 1'000'000;
}

Claims find_claims(const Config& config, std::optional<std::uint32_t> user)
{
    std::vector<Claim> claims;
    if (config.store.empty())
        return claims;
    const auto names = list_folder(config.store);
    if (!names)
        return names.error();
    for (const std::string& name : *names) {
        const auto claimed = claimed_user(name);
        if (!claimed || (user && claimed != user))
            continue;
        Claim claim{*claimed, format("{}/{}", config.store, name)};
        if (lstat(claim.path.c_str(), &claim.status) == 0)
            claims.push_back(std::move(claim));
    }
    return claims;
}

std::vector<Area> find_areas(const Config& config, std::optional<std::uint32_t> user)
{
    return find_areas(find_claims(config, user), user);
}

std::vector<Area> find_areas(const Claims& claims, std::optional<std::uint32_t> user)
{
    std::vector<Area> areas;
    if (claims)
        for (const Claim& claim : *claims)
            if (is_own_folder(claim.status, claim.user))
                areas.push_back({claim.user, claim.status.st_gid, claim.path});

    const std::uint32_t resident = user.value_or(geteuid());
    const auto identity = geteuid() == 0 && resident != 0 ? identity_of(resident) : std::nullopt;
    const gid_t group = identity ? identity->gid : getegid();
    std::string home = home_folder(resident);
    const ActingAs acting(resident, group);
    if (areas.empty())
        forget_absence(home);
    if (struct stat status{}; stat(home.c_str(), &status) == 0 && is_own_folder(status, resident))
        areas.push_back({resident, group, std::move(home)});
    return areas;
}

const Item& StoredJob::newest() const
{
    return *std::max_element(items.begin(), items.end(),
                             [](const Item& a, const Item& b) { return a.key.started < b.key.started; });
}

void merge(std::vector<StoredJob>& jobs, StoredJob job)
{
    if (job.items.empty() && job.problems.empty())
        return;
    const auto same = std::find_if(jobs.begin(), jobs.end(), [&](const StoredJob& other) {
        return other.owner == job.owner && other.id == job.id && other.cluster == job.cluster;
    });
    if (same == jobs.end()) {
        jobs.push_back(std::move(job));
        return;
    }
    std::move(job.items.begin(), job.items.end(), std::back_inserter(same->items));
    std::move(job.problems.begin(), job.problems.end(), std::back_inserter(same->problems));
}

StoredJob list_job(const JobFolder& folder)
{
    const Area& area = *folder.area;
    const ActingAs acting(area.owner, area.group);
    const std::string path = format("{}/{}", bucket_path(area, folder.cluster, folder.id), folder.id);
    StoredJob job{area.owner, area.group, folder.cluster, folder.id};
    auto names = list_folder(path);
    if (!names && names.error().code == ENOENT) {
        forget_absence(path);
        names = list_folder(path);
    }
    if (!names) {
        // Another user's closed folder says nothing on whether the job is in it.
        const int code = names.error().code;
        if (code != ENOENT && code != ENOTDIR && (code != EACCES || area.owner == geteuid()))
            job.problems.push_back(format("the records, which cannot be read: {}", names.error().message));
        return job;
    }
    job.items.reserve(names->size());
    for (const std::string& name : *names)
        if (auto parsed = parse_file_name(name, folder.id))
            job.items.push_back({std::move(*parsed), format("{}/{}", path, name)});
    return job;
}

std::vector<StoredJob> find_jobs(const std::vector<Area>& areas, std::string_view cluster, std::uint32_t id)
{
    std::vector<StoredJob> jobs;
    for (const Area& area : areas) {
        const ActingAs acting(area.owner, area.group);
        for (const std::string& name : clusters_in(area, cluster)) {
            merge(jobs, list_job({&area, name, id}));
            const auto family = parse_integer<std::uint32_t>(
                read_link(format("{}/{}{}", bucket_path(area, name, id), id, part_suffix)));
            if (!family || *family == id)
                continue;
            StoredJob whole = list_job({&area, name, *family});
            std::erase_if(whole.items, [&](const Item& item) { return item.key.job != id; });
            merge(jobs, std::move(whole));
        }
    }
    return jobs;
}

std::vector<JobFolder> recent_folders(const std::vector<Area>& areas, std::string_view cluster,
                                      UnixMillis since, std::size_t limit)
{
    std::vector<JobFolder> folders;
    for (const Area& area : areas) {
        const ActingAs acting(area.owner, area.group);
        for (const std::string& name : clusters_in(area, cluster)) {
            const std::string path = format("{}/{}", area.path, escape(name));
            const std::size_t before = folders.size();
            for (const auto& [bucket_changed, bucket] : numbered_folders(path)) {
                // A bucket changes when a job's folder is made in it. No job of an older one began later
                // than those in hand.
                const auto later = [at = bucket_changed](const JobFolder& job) { return job.changed > at; };
                if (folders.size() - before >= limit &&
                    std::cmp_greater_equal(std::count_if(folders.begin() + before, folders.end(), later),
                                           limit))
                    break;
                for (const auto& [changed, id] : numbered_folders(format("{}/{}", path, bucket)))
                    if (changed >= since)
                        folders.push_back({&area, name, id, changed});
            }
        }
    }
    std::sort(folders.begin(), folders.end(), [](const JobFolder& a, const JobFolder& b) {
        return std::tie(a.changed, a.id) > std::tie(b.changed, b.id);
    });
    return folders;
}

std::vector<JobFolder> nearby_folders(const std::vector<Area>& areas, const std::string& cluster,
                                      std::uint32_t id, Reach reach)
{
    std::vector<JobFolder> folders;
    for (const Area& area : areas) {
        const ActingAs acting(area.owner, area.group);
        const std::string path = format("{}/{}", area.path, escape(cluster));
        for (const bool upwards : {false, true}) {
            const std::size_t enough = folders.size() + (upwards ? reach.after : reach.before);
            for (const std::uint32_t bucket : numbers_from(path, id / jobs_per_bucket, upwards)) {
                if (folders.size() == enough)
                    break;
                for (const std::uint32_t other : numbers_from(format("{}/{}", path, bucket), id, upwards))
                    if (other != id && folders.size() < enough)
                        folders.push_back({&area, cluster, other});
            }
        }
    }
    return folders;
}

} // namespace swhy::store
