#include "runtime/requirement.h"

#include "base/format.h"
#include "runtime/version.h"

namespace swhy::runtime {
namespace {

Error unknown_runtime(std::string_view name, const Runtimes& runtimes)
{
    Strings names;
    for (const Runtime& row : runtimes.rows())
        names.push_back(row.name);
    const Runtime* by_program = runtimes.for_program(name);
    const auto meant = by_program ? by_program->name : closest(name, names);
    return {format("no runtime is called \"{}\"; {}", printable(clip(name, 80)),
                   meant ? format("did you mean {}?", *meant) : "there are " + join_and(names))};
}

Result<Requirement> parse_one(std::string_view item, const Runtimes& runtimes)
{
    constexpr std::string_view symbols = "<>=!~";
    const std::size_t relation_at = std::min(item.find_first_of(symbols), item.size());
    const std::size_t version_at = std::min(item.find_first_not_of(symbols, relation_at), item.size());
    const std::string_view name = trim(item.substr(0, relation_at));
    Requirement requirement{runtimes.named(name),
                            std::string(item.substr(relation_at, version_at - relation_at)),
                            std::string(trim(item.substr(version_at)))};
    if (!name.empty() && !requirement.runtime)
        return unknown_runtime(name, runtimes);
    if (requirement.relation == "=")
        requirement.relation = "==";
    if (requirement.version.ends_with(".*"))
        requirement.version.resize(requirement.version.size() - 2);
    const bool well_formed =
        requirement.relation.empty() ||
        (contains(Strings{"==", "!=", ">=", "<=", ">", "<"}, requirement.relation) &&
         !requirement.version.empty() && leading_version(requirement.version) == requirement.version);
    if (name.empty() || !well_formed)
        return Error{format("\"{}\" is no requirement; write a runtime, one of == != >= <= > <, and a "
                            "version, as in 'julia>=1.10'",
                            printable(clip(item, 80)))};
    return requirement;
}

} // namespace

bool Requirement::is_met_by(std::string_view found) const
{
    const int order = compare_versions(found, version);
    if (relation.empty() || relation == "!=")
        return relation.empty() || order != 0;
    return order == 0 ? relation.ends_with('=') : relation.starts_with(order < 0 ? '<' : '>');
}

Result<std::vector<Requirement>> parse_requirements(std::string_view list, const Runtimes& runtimes)
{
    std::vector<Requirement> requirements;
    for (const std::string_view item : split(trim(list), ',')) {
        auto requirement = parse_one(trim(item), runtimes);
        if (!requirement)
            return requirement.error();
        requirements.push_back(std::move(*requirement));
    }
    return requirements;
}

} // namespace swhy::runtime
