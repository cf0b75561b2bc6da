#include "diagnose/timeline.h"

#include "base/hostlist.h"

#include <algorithm>

namespace swhy {
namespace {

// The batch step first, then by number, so that a step's launcher is placed before the step.
bool comes_before(const Record* a, const Record* b)
{
    const auto rank = [](const Record* record) {
        return parse_integer<std::int64_t>(record->key.step).value_or(-1);
    };
    if (a->key.step != b->key.step)
        return std::pair(rank(a), a->key.step) < std::pair(rank(b), b->key.step);
    if (a->key.node != b->key.node)
        return host_less(a->key.node, b->key.node);
    return a->key.started < b->key.started;
}

Seconds seconds(UnixMillis time)
{
    return static_cast<Seconds>(time) / 1000;
}

} // namespace

std::vector<const Record*> in_order(const std::vector<Record>& records)
{
    std::vector<const Record*> sorted;
    sorted.reserve(records.size());
    for (const Record& record : records)
        sorted.push_back(&record);
    std::sort(sorted.begin(), sorted.end(), comes_before);
    return sorted;
}

Timeline::Timeline(const std::vector<Record>& records)
{
    // How far each host's clock is ahead of the first one met. A step starts on all its nodes at once,
    // which ties their clocks to that of its srun.
    std::map<std::string, Seconds, std::less<>> ahead;
    for (const Record* record : in_order(records)) {
        const auto& launch = record->launch;
        auto [step, is_new] = step_starts_.try_emplace(record->key.step, 0);
        if (is_new && launch && launch->at > 0)
            step->second = seconds(launch->at) - (launch->parent_step == "batch" ? 0 : ahead[launch->host]);
        else if (is_new)
            step->second = seconds(record->key.started) - ahead[record->key.node];
        ahead.try_emplace(record->key.node, seconds(record->key.started) - step->second);
    }
    const auto earliest = std::min_element(step_starts_.begin(), step_starts_.end(),
                                           [](const auto& a, const auto& b) { return a.second < b.second; });
    const Seconds origin = earliest == step_starts_.end() ? 0 : earliest->second;
    for (auto& [step, start] : step_starts_)
        start -= origin;
}

Seconds Timeline::at(const Record& record, Seconds in_step) const
{
    const auto step = step_starts_.find(record.key.step);
    return (step == step_starts_.end() ? 0 : step->second) + in_step;
}

} // namespace swhy
