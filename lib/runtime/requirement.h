// --require-runtime=julia>=1.10,python==3.11
#pragma once

#include "runtime/table.h"

namespace swhy::runtime {

struct Requirement {
    const Runtime* runtime = nullptr;
    std::string relation; // Empty: any version will do.
    std::string version;

    std::string text() const { return runtime->name + relation + version; }
    // Only the parts that the requirement gives count: 3.11.2 is ==3.11, and is not >3.11.
    bool is_met_by(std::string_view found) const;
};

Result<std::vector<Requirement>> parse_requirements(std::string_view list, const Runtimes& runtimes);

} // namespace swhy::runtime
