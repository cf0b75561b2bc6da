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

Timeline::Timeline(std::vector<const Record*> records)
{
    std::sort(records.begin(), records.end(), comes_before);
    // A step reaches its nodes within this long. A start that seems later, or earlier than the launch,
    // shows a clock that is off, and then the launch itself is the better guess.
    constexpr Seconds slowest_launch = 3;
    // How far each host's clock is ahead of the first one met.
    std::map<std::string, Seconds, std::less<>> ahead;
    // Each part of a heterogeneous job numbers its own steps.
    std::map<std::pair<std::uint32_t, std::string>, Seconds> launches;
    const Record* batch = nullptr;
    for (const Record* record : records) {
        const auto& launch = record->launch;
        const Seconds started = seconds(record->key.started) - ahead[record->key.node];
        const bool from_script = batch && launch && launch->parent_step == "batch";
        Seconds launched = started;
        if (launch && launch->at > 0)
            launched = seconds(launch->at) - (from_script ? 0 : ahead[launch->host]);
        launched = launches.try_emplace({record->key.job, record->key.step}, launched).first->second;

        Seconds delay = started - launched;
        if (delay < -0.01 || delay > slowest_launch) {
            // A node that was only slow this once keeps its clock.
            if (delay < 0 || delay > 10 * slowest_launch)
                ahead[record->key.node] += delay;
            delay = 0;
        }
        // A step that the script waited for was over before the script was.
        if (from_script && batch->phase == Phase::ended && batch->activity.leftovers.empty() &&
            !batch->slurm_signal)
            delay =
                std::min(delay, seconds(batch->key.started) + batch->elapsed - record->elapsed - launched);
        starts_[record] = launched + std::max(delay, 0.0);
        if (record->is_batch())
            batch = record;
    }
    const auto earliest = std::min_element(starts_.begin(), starts_.end(),
                                           [](const auto& a, const auto& b) { return a.second < b.second; });
    const Seconds origin = earliest == starts_.end() ? 0 : earliest->second;
    for (auto& [record, start] : starts_)
        start -= origin;
}

Seconds Timeline::at(const Record& record, Seconds in_step) const
{
    const auto start = starts_.find(&record);
    return (start == starts_.end() ? 0 : start->second) + in_step;
}

} // namespace swhy
