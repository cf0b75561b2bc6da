// The tasks of an array that neither Slurm nor any record knows. Slurm erases one that is cancelled alone
// while it waits, and an answer without them would read as if the array were complete.
#pragma once

#include "record/record.h"

namespace swhy::query {

struct ArrayGap {
    std::size_t count = 0;
    bool uncounted = false;             // There are some, but no record tells the array's size.
    std::vector<std::uint32_t> indexes; // Empty if the array's own are irregular, and so not known.
    bool slurm_knows_the_rest = false;  // Then it has not forgotten these, but erased them.

    bool is_cancellation() const { return slurm_knows_the_rest && !indexes.empty(); }
    // Leaves only what is among `wanted`, which is sorted.
    void keep(const std::vector<std::uint32_t>& wanted);
    // "it may never have started"
    std::string explanation() const;
};

ArrayGap find_gap(const ArrayShape& shape, std::vector<std::uint32_t> known);

} // namespace swhy::query
