// The questions on a whole store: its nodes, and its expiry.
#include "query/answers.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "query/shares.h"
#include "store/prune.h"
#include "store/read.h"

#include <algorithm>
#include <tuple>
#include <unistd.h>

namespace swhy::query {
namespace {

class Census {
public:
    explicit Census(Session& session) : session_(session), explainer_(session)
    {
        explainer_.reads_logs = false;
    }

    void count(store::StoredJob stored)
    {
        if (stored.items.empty())
            return;
        Job job(session_, std::move(stored));
        for (Part& part : job.parts) {
            // Where the names say that all went well, one record is enough to learn the job's nodes.
            const auto is_healthy = [](const store::Item* item) { return item->healthy; };
            const bool healthy = std::all_of(part.items.begin(), part.items.end(), is_healthy);
            if (healthy)
                part.items = {part.items.back()};
            auto attempts = job.load(part);
            if (!attempts)
                continue;
            damaged += attempts->latest.missing.size();
            // A job that a node's failure requeued usually ends well somewhere else.
            attempts->earlier.push_back(std::move(attempts->latest));
            for (const Evidence& attempt : attempts->earlier)
                if (!attempt.records.empty())
                    count(job.owner, attempt,
                          healthy ? Finding{.kind = Kind::none} : explainer_.diagnose(attempt).cause);
        }
    }

    Shares shares;
    std::size_t damaged = 0;

private:
    void count(std::uint32_t owner, const Evidence& attempt, const Finding& cause)
    {
        const Record& any = attempt.records[0];
        shares.add(owner, any.job_nodes.empty() ? Strings{any.key.node} : expand_hosts(any.job_nodes),
                   cause.kind, cause.node);
    }

    Session& session_;
    Explainer explainer_;
};

Status require_store(const store::Claims& claims)
{
    return claims ? Status(Done{}) : Error{"cannot read the store " + claims.error().message};
}

} // namespace

Result<Value> nodes(Session& session)
{
    if (auto allowed = session.check_user(); !allowed)
        return allowed.error();
    const Options& options = session.options;
    const UnixMillis since = options.start(7 * one_day);
    const std::string& cluster =
        options.cluster.empty() && !options.journal ? session.local_cluster : options.cluster;
    const auto folders = store::recent_folders(session.areas(), cluster, since);

    std::map<std::tuple<std::uint32_t, std::string, std::uint32_t>, std::vector<store::StoredJob>> logged;
    if (options.journal || folders.empty()) {
        auto jobs = session.journal(
            std::nullopt, session.reads_all || options.journal ? options.user : session.user(), since);
        if (!jobs)
            return jobs.error();
        for (store::StoredJob& job : *jobs)
            logged[{job.owner, job.cluster, job.id}].push_back(std::move(job));
    }

    if (auto readable = require_store(session.claims_of(session.owner_in_view()));
        !readable && !options.journal && logged.empty())
        return readable.error();

    Census census(session);
    std::size_t done = 0;
    for (const store::JobFolder& folder : folders) {
        options.progress(done++, folders.size());
        store::StoredJob job = store::list_job(folder);
        if (const auto twin = logged.find({job.owner, job.cluster, job.id}); twin != logged.end())
            store::merge(twin->second, std::move(job));
        else
            census.count(std::move(job));
    }
    for (auto& [key, jobs] : logged)
        census.count(std::move(jobs[0]));

    Strings missing = session.barriers_to(session.owner_in_view());
    if (!session.reads_all && !options.journal)
        missing.emplace_back("other users' jobs, which only root and support staff can count");
    else if (session.config.store.empty() && logged.empty() && !options.user)
        missing.emplace_back("other users' jobs, whose records are in their homes: set store in swhy.toml, "
                             "or pass --journal");
    if (census.damaged > 0)
        missing.push_back(format("{}, which cannot be read", format_count(census.damaged, "record")));
    Value answer;
    answer.set("since", since).set("jobs", census.shares.jobs).set("failures", census.shares.failures);
    answer.set("nodes", encode_full(census.shares.judge())).set("missing", encode_full(missing));
    return answer;
}

Result<Value> prune(Session& session, bool dry_run)
{
    const Config& config = session.config;
    const Options& options = session.options;
    const bool root = geteuid() == 0;
    if (!root && session.user() != geteuid())
        return Error{"only root may prune another user's records"};
    // A mistyped keep_days would otherwise become the default, and take records that were to be kept.
    if (!config.problems.empty() && !options.since)
        return Error{
            "nothing was pruned, because the configuration has a fault; mend it, or pass --older-than"};
    const Session::Owner owner = root ? options.user : geteuid();
    if (auto readable = require_store(session.claims_of(owner)); !readable)
        return readable.error();

    const bool keep_all = config.keep_days == 0 && !options.since;
    const UnixMillis before = keep_all ? 0 : options.start(config.keep_days * one_day);
    const std::vector<store::Area>& areas = session.areas_of(owner);
    store::Pruned pruned;
    for (const store::Area& area : areas) {
        options.progress(&area - areas.data(), areas.size());
        store::prune(area, before, dry_run, pruned);
    }
    Value answer;
    answer.set("before", before).set("dry_run", dry_run).set("jobs", pruned.jobs).set("files", pruned.files);
    answer.set("bytes", pruned.size).set("problems", encode_full(pruned.problems));
    answer.set("missing", encode_full(session.barriers_to(owner)));
    return answer;
}

} // namespace swhy::query
