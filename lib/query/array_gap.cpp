#include "query/array_gap.h"

#include "base/format.h"

#include <algorithm>

namespace swhy::query {
namespace {

constexpr std::uint32_t largest_index = 4'000'000; // Slurm allows no higher MaxArraySize.

bool is_evenly_spaced(const ArrayShape& shape, const std::vector<std::uint32_t>& known)
{
    const auto is_in_step = [&](std::uint32_t index) { return (index - shape.first) % shape.step == 0; };
    return shape.step > 0 && is_in_step(shape.last) &&
           (shape.last - shape.first) / shape.step + 1 == shape.count &&
           std::ranges::all_of(known, is_in_step);
}

} // namespace

void ArrayGap::keep(const std::vector<std::uint32_t>& wanted)
{
    std::erase_if(indexes, [&](std::uint32_t index) { return !std::ranges::binary_search(wanted, index); });
    count = indexes.size();
    uncounted = false;
}

std::string ArrayGap::explanation() const
{
    const bool one = count == 1;
    return slurm_knows_the_rest ? format("{} probably cancelled while waiting", one ? "it was" : "they were")
                                : format("{} may never have started", one ? "it" : "they");
}

ArrayGap find_gap(const ArrayShape& shape, std::vector<std::uint32_t> known)
{
    std::erase_if(known, [&](std::uint32_t index) { return index < shape.first || index > shape.last; });
    std::ranges::sort(known);
    known.erase(std::unique(known.begin(), known.end()), known.end());
    if (known.empty() || known.size() >= shape.count || shape.last > largest_index)
        return {};
    ArrayGap gap{.count = shape.count - known.size()};
    if (is_evenly_spaced(shape, known))
        for (std::uint32_t place = 0; place < shape.count; ++place)
            if (const std::uint32_t index = shape.first + place * shape.step;
                !std::ranges::binary_search(known, index))
                gap.indexes.push_back(index);
    return gap;
}

} // namespace swhy::query
