#include "store/guests.h"

#include "store/read.h"

#include <algorithm>

namespace swhy::store {
namespace {

bool is_of_family(const Item& item)
{
    return item.key.array_job || item.key.het_job;
}

// A later job with the same id would have a submission of its own.
bool is_guest(const StoredJob& job, const Item& item)
{
    const auto record = read_item(job, item);
    return record && !record->is_batch() && !record->submission;
}

void adopt(StoredJob& plain, StoredJob& family)
{
    const auto host = std::find_if(family.items.begin(), family.items.end(), [&](const Item& item) {
        return item.key.job == plain.id && is_of_family(item);
    });
    if (host == family.items.end())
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

} // namespace

void adopt_guests(std::vector<StoredJob>& jobs)
{
    for (StoredJob& plain : jobs)
        for (StoredJob& family : jobs)
            if (plain.owner == family.owner && plain.cluster == family.cluster)
                adopt(plain, family);
    std::erase_if(jobs, [](const StoredJob& job) { return job.items.empty() && job.problems.empty(); });
}

} // namespace swhy::store
