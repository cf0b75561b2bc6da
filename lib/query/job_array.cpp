// An array as a whole: the tasks that the controller and the records lack, and the logs that tasks share.
#include "query/job.h"

#include <algorithm>
#include <utility>

namespace swhy::query {

std::vector<std::uint32_t> Job::known_indexes() const
{
    std::vector<std::uint32_t> indexes;
    for (const Part& part : parts)
        indexes.insert(indexes.end(), part.indexes.begin(), part.indexes.end());
    return indexes;
}

std::optional<std::uint32_t> Job::throttle() const
{
    for (const Part& part : parts)
        if (part.slurm && part.slurm->throttle)
            return part.slurm->throttle;
    return std::nullopt;
}

// The controller forgets an array task by task, and tasks that never started have no record.
void Job::complete_array(const ArrayShape& shape)
{
    const auto is_partial = [](const Part& part) {
        return !part.slurm || (part.items.empty() && part.slurm->facts.state != "PENDING");
    };
    gap = find_gap(shape, known_indexes());
    if (ask_slurm_ && !accounting_asked_ &&
        (target.indexes.size() == 1 || gap.count > 0 || emptied_ || std::ranges::any_of(parts, is_partial))) {
        accounting_asked_ = true;
        add_views(session_.accounting(slurm_cluster(), target.id, stored_.items.size()), true);
        gap = find_gap(shape, known_indexes());
    }
    gap.slurm_knows_the_rest =
        !session_.controller_problem &&
        std::ranges::all_of(parts, [](const Part& part) { return part.slurm.has_value(); });
    if (emptied_)
        place_emptied_row();
    if (!target.indexes.empty())
        gap.keep(target.indexes);
}

// All tasks name their logs by one pattern, so any other task stands for the rest.
Strings Job::shared_among(const std::vector<LogTail>& logs, const Part& part)
{
    if (part.indexes.empty())
        return {};
    if (!two_scripts_) {
        auto& scripts = two_scripts_.emplace();
        for (const store::Item& item : stored_.items)
            if (item.key.step == "batch" && item.key.array_task && scripts.size() < 2 &&
                (scripts.empty() || scripts[0].key.array_task != item.key.array_task))
                if (auto record = store::read_item(stored_, item))
                    scripts.push_back(std::move(*record));
    }
    Strings shared;
    for (const LogTail& log : logs)
        if (std::ranges::any_of(*two_scripts_, [&](const Record& other) {
                return other.key.array_task != part.indexes[0] &&
                       (other.output == log.path || other.error_output == log.path);
            }))
            shared.push_back(log.path);
    return shared;
}

void Job::place_emptied_row()
{
    // Accounting may still have its indexes, and an older state.
    if (const auto own = std::ranges::find(parts, emptied_->id, &Part::raw_id); own != parts.end()) {
        if (own->slurm)
            add_accounting(std::move(*own->slurm), *emptied_);
        own->slurm = emptied_;
    }
    else if (gap.is_cancellation() || parts.empty())
        parts.push_back({emptied_->id, std::exchange(gap, {}).indexes, {}, {}, emptied_});
    else
        gap.uncounted = gap.count == 0;
}

} // namespace swhy::query
