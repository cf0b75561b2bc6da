#include "store/guests.h"

#include "store/read.h"

#include <algorithm>
#include <set>

namespace swhy::store {
namespace {

bool is_of_family(const Item& item)
{
    return item.key.array_job || item.key.het_job;
}

bool is_guest(const StoredJob& job, const Item& item)
{
    const auto record = read_item(job, item);
    return record && record->is_guest();
}

void adopt(StoredJob& plain, StoredJob& family)
{
    const auto host = std::find_if(family.items.begin(), family.items.end(), [&](const Item& item) {
        return item.key.job == plain.id && is_of_family(item);
    });
    if (host == family.items.end() || plain.owner != family.owner || plain.cluster != family.cluster)
        return;
    const RecordKey place = host->key;
    std::vector<Item> guests;
    std::erase_if(plain.items, [&](const Item& item) {
        if (is_of_family(item) || !is_guest(plain, item))
            return false;
        guests.push_back(item);
        return true;
    });
    for (Item& guest : guests) {
        guest.key.array_job = place.array_job;
        guest.key.array_task = place.array_task;
        guest.key.het_job = place.het_job;
        guest.key.het_offset = place.het_offset;
        family.items.push_back(std::move(guest));
    }
}

std::set<std::uint32_t> ids_to_search(const StoredJob& family, std::uint32_t id,
                                      const std::vector<std::uint32_t>& indexes)
{
    constexpr std::size_t most_searches = 16;
    std::set<std::uint32_t> ids;
    for (const Item& item : family.items)
        if (item.key.job != id &&
            (indexes.empty() ||
             (item.key.array_task && std::ranges::binary_search(indexes, *item.key.array_task))))
            ids.insert(item.key.job);
    if (ids.size() > most_searches)
        ids.clear();
    return ids;
}

} // namespace

void date_guests(const std::vector<Record*>& by_start)
{
    const Record* script = nullptr;
    for (Record* record : by_start)
        if (record->is_batch())
            script = record;
        else if (script && record->is_guest() &&
                 (script->phase == Phase::running || record->key.started <= ended_at(*script)))
            record->key.restart = script->key.restart;
}

void adopt_guests(const std::vector<Area>& areas, std::uint32_t id, const std::vector<std::uint32_t>& indexes,
                  std::vector<StoredJob>& jobs)
{
    for (StoredJob& family : jobs) {
        for (StoredJob& plain : jobs)
            adopt(plain, family);
        for (const std::uint32_t other : ids_to_search(family, id, indexes))
            for (const Area& area : areas)
                if (area.owner == family.owner) {
                    StoredJob plain = list_job({&area, family.cluster, other});
                    adopt(plain, family);
                }
    }
    std::erase_if(jobs, [](const StoredJob& job) { return job.items.empty() && job.problems.empty(); });
}

} // namespace swhy::store
