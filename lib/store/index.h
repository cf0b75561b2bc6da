// Finding records by their names, without opening them.
#pragma once

#include "config/config.h"
#include "store/layout.h"

#include <functional>

namespace swhy::store {

// An entry of the store that is named for a user, whoever made it.
struct Claim {
    std::uint32_t user = 0;
    std::string path;
    struct stat status {};
};

// Fails if a store is configured and cannot be listed.
using Claims = Result<std::vector<Claim>>;

// With no user: every user's.
Claims find_claims(const Config& config, std::optional<std::uint32_t> user);

// One user's folder, in the store or at home.
struct Area {
    std::uint32_t owner = 0;
    gid_t group = 0;
    std::string path;
};

// With no user: every user's in the store, and the caller's at home.
std::vector<Area> find_areas(const Config& config, std::optional<std::uint32_t> user);
// The same, given that user's claims.
std::vector<Area> find_areas(const Claims& claims, std::optional<std::uint32_t> user);

// A record that has not been parsed yet.
struct Item : FileName {
    std::string path; // In the store; empty for an entry of the journal.
    std::string text; // From the journal.
};

// All that one owner has under one id: a job, an array, or a heterogeneous job. Earlier jobs that had the
// same id are in it too.
struct StoredJob {
    std::uint32_t owner = 0;
    gid_t group = 0;
    std::string cluster;
    std::uint32_t id = 0;
    std::vector<Item> items;
    Strings problems;

    // The item that began last; there must be one.
    const Item& newest() const;
};

// Adds `job`, to the one with the same owner, cluster and id if there is such.
void merge(std::vector<StoredJob>& jobs, StoredJob job);

// Those with this id, and those of which it is a task or a part. An empty `cluster` is any.
std::vector<StoredJob> find_jobs(const std::vector<Area>& areas, std::string_view cluster, std::uint32_t id);

struct JobFolder {
    const Area* area = nullptr;
    std::string cluster;
    std::uint32_t id = 0;
    UnixMillis changed = 0;
};

// The folders that changed at or after `since`, the latest first. With a `limit`, the search ends soon after
// it has that many.
std::vector<JobFolder> recent_folders(const std::vector<Area>& areas, std::string_view cluster,
                                      UnixMillis since, std::size_t limit = SIZE_MAX);

struct Reach {
    std::size_t before = 0;
    std::size_t after = 0;
};

// So many of those with the ids nearest to `id`. `changed` is left out.
std::vector<JobFolder> nearby_folders(const std::vector<Area>& areas, const std::string& cluster,
                                      std::uint32_t id, Reach reach);
StoredJob list_job(const JobFolder& folder);

UnixMillis modified_at(const struct stat& status);

} // namespace swhy::store
