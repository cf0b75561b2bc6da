#include "query/log_writers.h"

#include "base/format.h"
#include "diagnose/log_line.h"
#include "record/names.h"
#include "store/logs.h"
#include "store/read.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace swhy::query {
namespace {

// Where jobs append to a log, swhy's line on a failure marks that job's end. The start, if there is none.
Strings::iterator past_verdict_on(const std::string& job, Strings& lines)
{
    return std::find_if(lines.rbegin(), lines.rend(),
                        [&](const std::string& line) { return is_verdict_on(job, line); })
        .base();
}

} // namespace

LogWriters::Neighbour::Neighbour(store::StoredJob job) : job_(std::move(job))
{
    const auto rank = [&](std::size_t at) {
        const RecordKey& key = job_.items[at].key;
        return std::pair(key.step == "batch", key.started);
    };
    for (std::size_t at = 0; at < job_.items.size(); ++at) {
        const RecordKey& key = job_.items[at].key;
        std::size_t& latest = steps_.try_emplace({key.array_task, key.step}, at).first->second;
        latest = std::ranges::max(latest, at, {}, rank);
        fallback_ = std::ranges::max(fallback_, at, {}, rank);
    }
}

bool LogWriters::Neighbour::has_task(const RecordKey& like) const
{
    return like.array_task && steps_.contains({like.array_task, like.step});
}

const LogWriters::Writer& LogWriters::Neighbour::counterpart(const RecordKey& like)
{
    const auto same = steps_.find({like.array_task, like.step});
    const std::size_t at = same == steps_.end() ? fallback_ : same->second;
    const auto [entry, is_new] = read_.try_emplace(at);
    if (is_new && at < job_.items.size())
        if (const auto record = store::read_item(job_, job_.items[at]))
            entry->second = {job_label(record->key),
                             {record->output, record->error_output},
                             record->key.started,
                             store::ended_at(*record) +
                                 (record->phase == Phase::ended ? 0 : store::largest_skew)};
    return entry->second;
}

void LogWriters::look_around(const RecordKey& key)
{
    constexpr store::Reach reach{.before = 8, .after = 64};
    const Family centre{key.owner, key.cluster, store::family_of(key)};
    if (std::exchange(centre_, centre) == centre)
        return;
    around_.clear();
    for (const store::JobFolder& folder :
         store::nearby_folders(session_.areas_of(key.owner), key.cluster, store::family_of(key), reach)) {
        const Family family{key.owner, key.cluster, folder.id};
        if (!known_.contains(family))
            known_.emplace(family, store::list_job(folder));
        around_.push_back(&known_.at(family));
    }
}

std::vector<const LogWriters::Writer*> LogWriters::other_writers(const Record& own, const std::string& path)
{
    look_around(own.key);
    std::vector<const Writer*> writers;
    for (auto neighbour = around_.begin(); neighbour != around_.end();) {
        const Writer& other = (*neighbour)->counterpart(own.key);
        if (contains(other.paths, path))
            writers.push_back(&other);
        // An array names all its logs by one pattern, so one task that differs saves reading the rest.
        const bool is_unrelated = (*neighbour)->has_task(own.key) && own.is_batch() &&
                                  !contains(other.paths, own.output) &&
                                  !contains(other.paths, own.error_output);
        neighbour = is_unrelated ? around_.erase(neighbour) : neighbour + 1;
    }
    std::ranges::sort(writers, std::greater(), &Writer::started);
    return writers;
}

bool LogWriters::claim(LogTail& log, Evidence& evidence)
{
    const Record* own = nullptr;
    UnixMillis ended = 0;
    for (const Record& record : evidence.records) {
        if (record.output != log.path && record.error_output != log.path)
            continue;
        if (!own || record.key.started < own->key.started)
            own = &record;
        ended = std::max(ended, record.phase == Phase::ended ? store::ended_at(record) : wall_now());
    }
    if (!own || names_job(log.path, own->key))
        return true;
    for (const Writer* other : other_writers(*own, log.path)) {
        if (other->ended <= own->key.started)
            log.lines.erase(log.lines.begin(), past_verdict_on(other->job, log.lines));
        else if (other->started < ended)
            evidence.shared_logs.try_emplace(log.path, other->job);
        else if (const auto end = past_verdict_on(job_label(own->key), log.lines); end != log.lines.begin())
            log.lines.erase(end, log.lines.end());
        else {
            evidence.missing.push_back(
                format("the log {}, which job {} has used since; with {} in its name, each job keeps its own",
                       log.path, other->job, own->key.array_task ? "%A_%a" : "%j"));
            return false;
        }
    }
    return true;
}

void LogWriters::sort_out(Evidence& evidence)
{
    std::vector<LogTail> own;
    for (LogTail& log : evidence.logs)
        if (claim(log, evidence))
            own.push_back(std::move(log));
    evidence.logs = std::move(own);
}

} // namespace swhy::query
