#include "query/recent.h"

#include "store/read.h"

#include <algorithm>
#include <fnmatch.h>
#include <functional>
#include <set>
#include <tuple>

namespace swhy::query {
namespace {

constexpr UnixMillis day = 86'400'000;

using Filter = std::function<bool(const std::string& name)>;

// Most records say a job's name and when it was submitted, and the last is surely the latest job's. But a
// step from `srun --jobid` knows neither, and a later part may have a name of its own.
std::optional<Record> sample(const store::StoredJob& job)
{
    if (job.items.empty())
        return std::nullopt;
    auto newest = store::read_item(job, job.newest());
    const store::Item* script = nullptr;
    for (const store::Item& item : job.items)
        if (item.key.step == "batch" && (!script || item.key.started > script->key.started))
            script = &item;
    if (newest && (newest->is_guest() || newest->key.het_job) && script)
        if (auto record = store::read_item(job, *script))
            return std::move(*record);
    if (newest)
        return std::move(*newest);
    for (const store::Item& item : job.items)
        if (auto record = store::read_item(job, item))
            return std::move(*record);
    return Record{.key = job.newest().key};
}

class Search {
public:
    Search(Session& session, Filter wanted) : session_(session), wanted_(std::move(wanted)) {}

    // `span`: the search ends this long before the latest job found.
    Status run(std::size_t limit, UnixMillis since, std::optional<UnixMillis> span)
    {
        const auto& areas = session_.areas_of(session_.user());
        const auto folders = store::recent_folders(areas, session_.options.cluster, since, limit);
        std::size_t done = 0;
        for (const store::JobFolder& folder : folders) {
            session_.options.progress(done++, folders.size());
            if (found_.size() >= limit || (span && folder.changed < latest_ - *span))
                break;
            take(store::list_job(folder));
        }
        if (session_.options.journal || folders.empty()) {
            const auto logged = session_.journal(std::nullopt, session_.user(), since);
            if (!logged)
                return logged.error();
            for (const store::StoredJob& job : *logged)
                take(job);
        }
        const bool has_records = !found_.empty();
        take(session_.queue(has_records ? 1 : 0));
        if (!has_records)
            take(session_.history(session_.options.since ? since : wall_now() - 7 * day));
        std::erase_if(found_,
                      [&](const auto& entry) { return span && entry.second.submitted < latest_ - *span; });
        return Done{};
    }

    std::vector<Recent> latest(std::size_t limit) const
    {
        std::vector<Recent> jobs;
        for (const auto& [key, job] : found_)
            jobs.push_back(job);
        // Slurm's times are whole seconds, and within one the ids give the order.
        std::sort(jobs.begin(), jobs.end(), [](const Recent& a, const Recent& b) {
            return std::pair(a.submitted / 1000, a.id) > std::pair(b.submitted / 1000, b.id);
        });
        jobs.resize(std::min(jobs.size(), limit));
        std::vector<std::uint32_t> ids;
        constexpr std::size_t most_in_one_call = 2000;
        for (const Recent& job : jobs)
            if (job.cluster.empty() && ids.size() < most_in_one_call)
                ids.push_back(job.id);
        session_.expect(std::move(ids));
        return jobs;
    }

private:
    void take(const store::StoredJob& job)
    {
        const auto record = sample(job);
        if (!record || !wanted_(record->job_name))
            return;
        const bool submitted = record->submission && record->submission->at != 0;
        const std::string& here =
            session_.options.cluster.empty() ? session_.local_cluster : session_.options.cluster;
        note({job.id, here.empty() || job.cluster == here ? "" : job.cluster,
              submitted ? record->submission->at : record->key.started});
    }

    void take(const slurm::Jobs& jobs)
    {
        const UnixMillis since = session_.options.since ? session_.options.start(0) : 0;
        for (const slurm::Job& job : jobs) {
            const bool live = job.facts.state == "PENDING" || job.facts.state == "RUNNING";
            if (job.het_offset.value_or(0) > 0)
                continue;
            if (!wanted_(job.facts.name))
                found_.erase({"", job.family()}); // The records were an earlier job's.
            else if (live || std::max(job.submitted, job.ended) >= since)
                note({job.family(), "", job.submitted});
        }
    }

    void note(const Recent& job)
    {
        found_[{job.cluster, job.id}] = job;
        latest_ = std::max(latest_, job.submitted);
    }

    Session& session_;
    Filter wanted_;
    std::map<std::pair<std::string, std::uint32_t>, Recent> found_;
    UnixMillis latest_ = 0;
};

} // namespace

Result<std::vector<Recent>> recent_jobs(Session& session, std::size_t limit)
{
    if (auto allowed = session.check_user(); !allowed)
        return allowed.error();
    // Folders are in the order of their last change, and a job submitted later may have ended sooner.
    constexpr std::size_t margin = 20;
    Search search(session, [](const std::string& /*name*/) { return true; });
    if (auto done =
            search.run(limit + margin, session.options.since ? session.options.start(0) : 0, std::nullopt);
        !done)
        return done.error();
    return search.latest(limit);
}

Result<std::vector<Recent>> jobs_named(Session& session, const std::string& pattern)
{
    if (auto allowed = session.check_user(); !allowed)
        return allowed.error();
    Search search(session, [&](const std::string& name) {
        return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
    });
    const bool bounded = session.options.since.has_value();
    if (auto done = search.run(SIZE_MAX, bounded ? session.options.start(0) : 0,
                               bounded ? std::nullopt : std::optional(day));
        !done)
        return done.error();
    return search.latest(SIZE_MAX);
}

std::optional<Target> job_that_wrote(Session& session, const std::string& path)
{
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
        return std::nullopt;
    const auto& areas = session.areas_of(session.reads_all ? status.st_uid : session.user());
    const std::string full_path = real_path(path);
    // A job's last record is written when its output is complete.
    const auto folders = store::recent_folders(areas, session.options.cluster,
                                               store::modified_at(status) - store::largest_skew, 500);
    std::size_t budget = 5000;
    for (const store::JobFolder& folder : folders) {
        const store::StoredJob job = store::list_job(folder);
        for (const store::Item& item : job.items) {
            if (budget-- == 0)
                return std::nullopt;
            const auto record = store::read_item(job, item);
            if (!record || (record->output != full_path && record->error_output != full_path) ||
                (record->phase == Phase::ended &&
                 store::ended_at(*record) + store::largest_skew < store::modified_at(status)))
                continue;
            Target target{.id = job.id, .het_offset = item.key.het_offset};
            if (item.key.array_task)
                target.indexes = {*item.key.array_task};
            return target;
        }
    }
    return std::nullopt;
}

} // namespace swhy::query
