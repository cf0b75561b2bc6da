#include "store/read.h"

#include "base/format.h"
#include "store/access.h"
#include "store/guests.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <fcntl.h>
#include <functional>
#include <set>
#include <thread>
#include <tuple>

namespace swhy::store {
namespace {

// Far past any real time, and small enough that sums and differences of times are defined.
constexpr UnixMillis end_of_time = 1'000'000'000'000'000;

Result<std::string> read_text(const StoredJob& job, const Item& item)
{
    const ActingAs acting(job.owner, job.group);
    constexpr int flags = O_RDONLY | O_NONBLOCK | O_NOFOLLOW;
    auto file = open_file(item.path, flags);
    // Since it was listed, a later version may have taken the other name.
    if (!file && file.error().code == ENOENT)
        file = open_file(format("{}/{}", dir_name(item.path), file_name(item.key, !item.healthy)), flags);
    if (!file)
        return Error{file.error().message.substr(file.error().message.rfind(": ") + 2), file.error().code};
    struct stat status {};
    if (fstat(file->get(), &status) != 0)
        return system_error("cannot read");
    if (!S_ISREG(status.st_mode))
        return Error{"it is not a regular file"};
    if (status.st_uid != job.owner && status.st_uid != 0)
        return Error{"it belongs to another user"};
    if (std::cmp_greater(status.st_size, largest_record))
        return Error{format("it is larger than the limit of {}", format_size(largest_record))};
    return read_some(file->get(), status.st_size);
}

// A wide step's files are read side by side: parsing takes time, and a shared filesystem takes more.
void for_each_index(std::size_t count, const std::function<void(std::size_t)>& work)
{
    constexpr std::size_t worth_a_thread = 200;
    constexpr std::size_t most_threads = 4;
    std::atomic<std::size_t> next = 0;
    std::atomic<bool> out_of_memory = false;
    const auto take_turns = [&] {
        try {
            for (std::size_t index = next++; index < count; index = next++)
                work(index);
        }
        catch (const std::bad_alloc&) {
            out_of_memory = true;
        }
    };
    std::vector<std::thread> helpers;
    try {
        while (helpers.size() + 1 < std::min(count / worth_a_thread, most_threads))
            helpers.emplace_back(take_turns);
    }
    catch (const std::exception&) {
        // At the limit on processes, fewer threads do the same work.
    }
    take_turns();
    for (std::thread& helper : helpers)
        helper.join();
    if (out_of_memory)
        throw std::bad_alloc();
}

UnixMillis submission_of(const Record& record)
{
    return record.submission ? record.submission->at : 0;
}

auto identity(const RecordKey& key)
{
    return std::tie(key.started, key.restart, key.step, key.node);
}

// The records that begin one job, among several jobs that had the same id.
struct Beginning {
    UnixMillis submitted = 0;
    UnixMillis started = 0;
    const Record* batch = nullptr;
    std::set<std::tuple<std::uint32_t, std::string_view, std::string_view>> seen;

    // Takes the record in, unless it must be a later job's.
    bool admit(const Record& record)
    {
        const RecordKey& key = record.key;
        const UnixMillis at = submission_of(record);
        if (at != 0 && submitted != 0 && at != submitted) {
            // `srun --jobid` brings a submission of its own into a job that runs.
            const bool guest = !record.is_batch() && batch &&
                               (batch->phase == Phase::running || key.started <= ended_at(*batch));
            if (!guest)
                return false;
        }
        // A job has one script, and one record of a step from each node.
        if (!seen.emplace(key.restart, key.step, record.is_batch() ? std::string_view() : key.node).second)
            return false;
        if (submitted == 0)
            submitted = at;
        if (record.is_batch())
            batch = &record;
        return true;
    }
};

// `sorted` is by start. Leaves those of the latest job.
void drop_earlier_jobs(std::vector<Record*>& sorted)
{
    std::optional<Beginning> latest;
    std::set<UnixMillis> earlier;
    for (const Record* record : sorted) {
        if (!record->is_batch() && record->key.step != "0" && record->key.step != "interactive")
            continue;
        if (latest && latest->admit(*record))
            continue;
        if (latest)
            earlier.insert(latest->submitted);
        latest = Beginning{.started = record->key.started};
        latest->admit(*record);
    }
    if (earlier.empty())
        return;

    // Where clocks and submissions disagree, the later submission is the later job.
    const UnixMillis submitted = latest->submitted == 0 ? 0 : std::max(latest->submitted, *earlier.rbegin());
    const bool tells_apart =
        submitted != 0 && (submitted != latest->submitted || !earlier.contains(submitted));
    earlier.insert(latest->submitted);
    std::erase_if(sorted, [&](const Record* record) {
        const UnixMillis at = submission_of(*record);
        if (tells_apart && at != 0 && earlier.contains(at))
            return at != submitted;
        const bool submitted_since = tells_apart && at > submitted;
        return record->key.started < latest->started - (submitted_since ? largest_skew : 0);
    });
}

} // namespace

UnixMillis ended_at(const Record& record)
{
    return record.key.started + static_cast<UnixMillis>(record.elapsed * 1000);
}

UnixMillis submitted_at(const std::vector<Record>& records)
{
    UnixMillis earliest = 0;
    for (const Record& record : records)
        if (const UnixMillis at = submission_of(record); at != 0 && (earliest == 0 || at < earliest))
            earliest = at;
    return earliest;
}

Result<Record> read_item(const StoredJob& job, const Item& item)
{
    auto text = item.path.empty() ? Result<std::string>(item.text) : read_text(job, item);
    // NFS 3 does not keep a file that a node replaces while we have it open.
    if (!text && text.error().code == ESTALE)
        text = read_text(job, item);
    if (!text)
        return text.error();
    auto record = parse_record(*text);
    if (!record)
        return record;
    const RecordKey& key = record->key;
    if (key.owner != job.owner)
        return Error{"it claims to be another user's"};
    if (key.job != item.key.job || key.cluster != job.cluster || identity(key) != identity(item.key))
        return Error{"it is not the record that its name says"};
    const auto is_time = [](UnixMillis at) { return at >= 0 && at < end_of_time; };
    if (!is_time(key.started) || !is_time(submission_of(*record)) ||
        (record->launch && !is_time(record->launch->at)))
        return Error{"its times are out of range"};
    return record;
}

Loaded read_latest(const StoredJob& job, const std::vector<const Item*>& items, Detail detail)
{
    constexpr std::size_t wide = 1000;
    const bool slim = detail == Detail::for_diagnosis && items.size() > wide;
    Loaded loaded{std::vector<Record>(items.size())};
    Strings errors(items.size());
    for_each_index(items.size(), [&](std::size_t index) {
        auto record = read_item(job, *items[index]);
        if (!record) {
            errors[index] = record.error().message;
            return;
        }
        if (slim && record->node_index != 0 && record->submission)
            record->submission->runtimes = std::vector<RuntimeVersion>();
        loaded.records[index] = std::move(*record);
    });

    std::vector<Record*> kept;
    std::vector<std::pair<const Item*, std::string>> faults;
    for (std::size_t index = 0; index < items.size(); ++index) {
        if (errors[index].empty())
            kept.push_back(&loaded.records[index]);
        else
            faults.emplace_back(items[index], errors[index]);
    }
    const auto version = [](const Record* record) {
        return std::pair(record->phase != Phase::running, record->elapsed);
    };
    std::sort(kept.begin(), kept.end(), [&](const Record* a, const Record* b) {
        return identity(a->key) != identity(b->key) ? identity(a->key) < identity(b->key)
                                                    : version(a) > version(b);
    });
    const auto same = [](const Record* a, const Record* b) { return identity(a->key) == identity(b->key); };
    kept.erase(std::unique(kept.begin(), kept.end(), same), kept.end());
    date_guests(kept);
    drop_earlier_jobs(kept);

    constexpr std::size_t most_named = 5;
    for (const auto& [item, error] : faults) {
        if (loaded.damaged.size() == most_named) {
            loaded.damaged.push_back(
                format("{} more records, which cannot be read", faults.size() - most_named));
            break;
        }
        loaded.damaged.push_back(format("the record of step {} on {}, which cannot be read: {} ({})",
                                        item->key.step, item->key.node, error,
                                        item->path.empty() ? "in the journal" : item->path));
    }

    // In place, since a wide step's records are most of a reader's memory.
    std::sort(kept.begin(), kept.end());
    for (std::size_t index = 0; index < kept.size(); ++index)
        if (kept[index] != &loaded.records[index])
            loaded.records[index] = std::move(*kept[index]);
    loaded.records.resize(kept.size());
    return loaded;
}

Loaded read_attempt(const Config& config, const RecordKey& like, std::string_view only_step)
{
    const auto own = [&](const Item& item) { return item.key.job == like.job; };
    auto jobs = find_jobs(find_areas(config, like.owner), like.cluster, like.job);
    const StoredJob* latest = nullptr;
    for (StoredJob& job : jobs) {
        std::erase_if(job.items, std::not_fn(own));
        if (!job.items.empty() && (!latest || job.newest().key.started > latest->newest().key.started))
            latest = &job;
    }
    if (!latest)
        return {};

    // The script and the last step 0 say which job is the latest, even when the question is another step.
    std::vector<const Item*> items;
    const Item* last_step_zero = nullptr;
    for (const Item& item : latest->items) {
        if (only_step.empty() || item.key.step == only_step || item.key.step == "batch")
            items.push_back(&item);
        else if (item.key.step == "0" && (!last_step_zero || item.key.started > last_step_zero->key.started))
            last_step_zero = &item;
    }
    if (last_step_zero)
        items.push_back(last_step_zero);
    Loaded loaded = read_latest(*latest, items);
    std::erase_if(loaded.records, [&](const Record& record) {
        return record.key.restart != like.restart || (!only_step.empty() && record.key.step != only_step);
    });
    return loaded;
}

std::set<std::uint32_t> other_parts(const Config& config, const RecordKey& like)
{
    std::set<std::uint32_t> ids;
    if (!like.het_job)
        return ids;
    for (const StoredJob& job : find_jobs(find_areas(config, like.owner), like.cluster, *like.het_job))
        for (const Item& item : job.items)
            if (item.key.het_job && item.key.job != like.job)
                ids.insert(item.key.job);
    return ids;
}

} // namespace swhy::store
