#include "diagnose/ceiling.h"

#include "base/format.h"
#include "base/hostlist.h"

#include <algorithm>
#include <tuple>

namespace swhy {
namespace {

using Scope = Limit::Scope;

std::optional<Ceiling> ceiling_of_partition(Need need, const Place& place)
{
    const Partition& partition = place.partition;
    if (need == Need::memory && partition.most_memory)
        return Ceiling{*partition.most_memory / mebibyte,
                       format("a node of partition {} gives", partition.name), true};
    if (const auto time = most_time_in(place); need == Need::time && time)
        return Ceiling{static_cast<std::uint64_t>(*time / 60), format("partition {} allows", partition.name)};
    return std::nullopt;
}

std::optional<Ceiling> ceiling_of_bound(Need need, const SlurmJob& job, const Bound& bound)
{
    const Limit& limit = bound.limit;
    const bool of_time = limit.measure != Limit::Measure::amount;
    const bool per_node = limit.scope == Scope::node;
    const std::uint64_t shares = of_time    ? bound.held
                                 : per_node ? 1
                                            : std::max<std::uint32_t>(job.asked_nodes, 1);
    if (bound.is_budget() || limit.scope == Scope::least || shares == 0 ||
        (need == Need::time ? !of_time : of_time || limit.resource != "mem"))
        return std::nullopt;
    const bool by_size = of_time ? limit.resource != Limit::jobs : shares > 1;
    return Ceiling{limit.size / shares,
                   format("{} allows{}", bound.holder, by_size ? " a job of this size" : ""), per_node};
}

Offer offer_of(const SlurmJob& job, const Place& place, std::uint64_t size)
{
    if (keeps_partition(job, place))
        return {"--qos=" + place.qos, "that QOS", size};
    if (place.qos == job.qos)
        return {"--partition=" + place.partition.name, "that partition", size};
    return {format("--partition={} --qos={}", place.partition.name, place.qos), "that place", size};
}

} // namespace

SlurmJob as_sent_again(const SlurmJob* job, const Record* record)
{
    SlurmJob again = job ? *job : SlurmJob();
    if (record && !record->partition.empty())
        again.partition = record->partition;
    if (record && !record->job_nodes.empty())
        again.asked_nodes = static_cast<std::uint32_t>(expand_hosts(record->job_nodes).size());
    return again;
}

std::optional<Ceiling> ceiling_of(Need need, const SlurmJob& job, const Place& place)
{
    auto lowest = ceiling_of_partition(need, place);
    for (const Bound& bound : bounds_of(job, place))
        if (auto ceiling = ceiling_of_bound(need, job, bound);
            ceiling && (!lowest || ceiling->size < lowest->size))
            lowest = std::move(ceiling);
    return lowest;
}

bool is_worth_asking(std::uint64_t offered, std::uint64_t too_little)
{
    return offered >= too_little + std::max<std::uint64_t>(too_little / 20, 1);
}

std::optional<Offer> roomier_place(Need need, const SlurmJob& job, const Policy& policy, std::uint64_t wanted,
                                   std::uint64_t own, std::uint32_t node_cpus)
{
    std::optional<Offer> best;
    std::tuple<std::uint64_t, bool, std::uint64_t> best_rank;
    for (const Place& place : other_places(policy, job)) {
        const auto ceiling = ceiling_of(need, job, place);
        std::uint64_t most = ceiling ? ceiling->size : need == Need::time ? UINT32_MAX : 0;
        // More than its CPUs' share would cost the job more CPUs.
        if (need == Need::memory && place.partition.most_cpu_memory)
            most = std::min(most, *place.partition.most_cpu_memory / mebibyte * node_cpus);
        const std::uint64_t size = std::min(most, wanted);
        const std::tuple rank(wanted - size, !keeps_partition(job, place) && place.qos != job.qos, most);
        if (is_worth_asking(most, own) && (!best || rank < best_rank)) {
            best = offer_of(job, place, size);
            best_rank = rank;
        }
    }
    return best;
}

} // namespace swhy
