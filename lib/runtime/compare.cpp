#include "runtime/compare.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "runtime/version.h"

#include <algorithm>

namespace swhy::runtime {
namespace {

constexpr std::size_t most_versions_named = 4;

using Groups = std::vector<std::vector<Sighting>>;

// The largest group first; of equals, the one seen first.
Groups by_version(const std::vector<Sighting>& sightings)
{
    Groups groups;
    std::map<std::string, std::size_t> places;
    for (const Sighting& sighting : sightings) {
        const auto [place, added] = places.emplace(sighting.runtime->version, groups.size());
        (added ? groups.emplace_back() : groups[place->second]).push_back(sighting);
    }
    std::stable_sort(groups.begin(), groups.end(),
                     [](const auto& one, const auto& other) { return one.size() > other.size(); });
    return groups;
}

std::string nodes_of(const std::vector<Sighting>& sightings)
{
    Strings nodes;
    for (const Sighting& sighting : sightings)
        nodes.push_back(*sighting.node);
    return fold_hosts(std::move(nodes));
}

// A node that ran several versions chose them itself.
std::vector<Sighting> with_one_version(std::vector<Sighting> sightings)
{
    std::map<std::string_view, const RuntimeVersion*> only;
    for (const Sighting& sighting : sightings) {
        const RuntimeVersion*& first = only.emplace(*sighting.node, sighting.runtime).first->second;
        if (first && !agree(first->version, sighting.runtime->version, first->agreement))
            first = nullptr;
    }
    std::erase_if(sightings, [&](const Sighting& sighting) { return !only[*sighting.node]; });
    return sightings;
}

} // namespace

std::optional<Difference> find_difference(std::vector<Sighting> sightings)
{
    Difference difference;
    for (const Sighting& sighting : sightings)
        if (differs_from_reference(*sighting.runtime) || !sighting.runtime->unmet.empty())
            difference.odd.push_back(sighting);
    if (difference.odd.empty()) {
        sightings = with_one_version(std::move(sightings));
        const Groups groups = by_version(sightings);
        for (const Sighting& sighting : sightings)
            if (!agree(sighting.runtime->version, groups[0][0].runtime->version, sighting.runtime->agreement))
                difference.odd.push_back(sighting);
    }
    if (difference.odd.empty())
        return std::nullopt;
    difference.sightings = std::move(sightings);
    return difference;
}

Finding describe_difference(const Difference& difference)
{
    const Sighting& first = difference.odd.front();
    const RuntimeVersion& odd = *first.runtime;
    Finding finding{.kind = Kind::runtime_mismatch, .confidence = Confidence::confirmed, .node = *first.node};
    if (first.record)
        finding.step = first.record->key.step;
    if (const auto notice = odd.unmet.empty() ? std::nullopt : notice_for(odd)) {
        finding.summary = format("{} {} is too new for {}", odd.name, odd.version, nodes_of(difference.odd));
        finding.evidence = {odd.unmet};
        finding.advice = {notice->advice};
        return finding;
    }

    const Groups groups = by_version(difference.sightings);
    std::string own_nodes;
    std::string other;
    Strings places;
    for (const auto& group : groups) {
        const RuntimeVersion& runtime = *group.front().runtime;
        if (runtime.version == odd.version)
            own_nodes = nodes_of(group);
        else if (other.empty() && !agree(runtime.version, odd.version, odd.agreement))
            other = format("{} on {}", runtime.version, nodes_of(group));
        if (places.size() < most_versions_named)
            places.push_back(format("{} on {} ({})", runtime.version, nodes_of(group),
                                    show_path(runtime.path, runtime.real_path)));
    }
    if (odd.reference && differs_from_reference(odd)) {
        other = format("{} on {}", odd.reference->version, odd.reference->host);
        places.push_back(show_reference(*odd.reference));
    }
    finding.evidence = {format("It is {}.", join(places, ", and "))};
    finding.summary = format("{} is {} on {} but {}", odd.name, odd.version, own_nodes, other);
    finding.advice = {format(
        "Use one installation of {} that all hosts share, or load the same version on each.", odd.name)};
    return finding;
}

Finding describe_obstacle(const Obstacle& obstacle, const Strings& stopped, const Strings& clear)
{
    Finding finding{.kind = obstacle.kind,
                    .confidence = Confidence::confirmed,
                    .summary = obstacle.headline,
                    .evidence = {obstacle.detail},
                    .advice = {obstacle.advice}};
    if (stopped.empty())
        return finding;
    const std::string here = fold_hosts(stopped);
    finding.node = *std::min_element(stopped.begin(), stopped.end(), host_less);
    // A fault in a shared file is on no node in particular.
    if (obstacle.absent || !clear.empty())
        finding.summary += " on " + here;
    if (!clear.empty()) {
        finding.evidence.push_back(
            obstacle.absent
                ? format("{} is missing on {}, and present on {}.", obstacle.subject, here, fold_hosts(clear))
                : format("That is so on {}, and not on {}.", here, fold_hosts(clear)));
        finding.advice.push_back(format("Until that is mended: --exclude={}", here));
    }
    return finding;
}

Finding describe_mislaunch(const MpiFacts& mpi)
{
    return {.kind = Kind::runtime_mpi,
            .confidence = Confidence::confirmed,
            .summary = format("{} cannot use --mpi={}", mpi.library, mpi.launched_with),
            .process = std::string(base_name(mpi.program)),
            .evidence = {format("{} was launched with --mpi={}, but its library, {} ({}), can use only {}.",
                                base_name(mpi.program), mpi.launched_with, mpi.library, mpi.path,
                                join_and(mpi.usable))},
            .advice = {notice_for(mpi).advice}};
}

std::string name_features(const Strings& features)
{
    constexpr std::size_t most = 8;
    if (features.size() <= most)
        return join_and(features);
    return format("{} and {} more", join({features.begin(), features.begin() + most - 1}, ", "),
                  features.size() - most + 1);
}

} // namespace swhy::runtime
