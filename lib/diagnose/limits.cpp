#include "diagnose/limits.h"

#include "base/format.h"
#include "diagnose/node_pool.h"

#include <algorithm>

namespace swhy {
namespace {

using Scope = Limit::Scope;
using Measure = Limit::Measure;

// On all its nodes; at the least, where it takes them whole.
std::uint64_t holding(const SlurmJob& job, const Partition& partition, std::string_view resource)
{
    if (resource == Limit::jobs || resource == Limit::submissions)
        return 1;
    std::optional<std::uint64_t> fewest;
    if ((job.whole_nodes || partition.whole_nodes) && resource == "cpu")
        for (const NodeKind& kind : partition.kinds)
            if (can_run(kind, job))
                fewest = std::min<std::uint64_t>(fewest.value_or(kind.cpus), kind.cpus);
    return std::max(amount_of(job.resources, resource), fewest.value_or(0) * job.fewest_nodes());
}

std::optional<std::uint64_t> asked_of(const SlurmJob& job, const Limit& limit, std::uint64_t held)
{
    if (limit.measure == Measure::amount)
        return limit.scope == Scope::node ? held / std::max<std::uint32_t>(job.asked_nodes, 1) : held;
    const auto time = job.needed_time();
    return time ? std::optional(held * static_cast<std::uint64_t>(*time / 60)) : std::nullopt;
}

bool sets_aside(const Bound& earlier, const Limit& limit, bool of_qos)
{
    const Limit& set = earlier.limit;
    const bool counts_jobs = !of_qos && limit.resource == Limit::jobs && limit.scope == Scope::user;
    return earlier.of_qos && set.measure == limit.measure && set.resource == limit.resource &&
           (set.scope == limit.scope || (counts_jobs && set.scope == Scope::account));
}

const Association* find_account(const Policy& policy, std::string_view name)
{
    const auto found =
        std::find_if(policy.associations.begin(), policy.associations.end(),
                     [&](const Association& one) { return !one.personal && one.account == name; });
    return found == policy.associations.end() ? nullptr : &*found;
}

} // namespace

bool Bound::is_budget() const
{
    return limit.scope == Scope::group && limit.measure == Measure::minutes;
}

bool Bound::bars() const
{
    if (!asked || is_budget())
        return false;
    return limit.scope == Scope::least ? *asked < limit.size : *asked > limit.size;
}

bool Bound::blocks(std::uint32_t jobs) const
{
    return bars() || (limit.scope != Scope::least && asked != 0U &&
                      used + limit.claimed + asked.value_or(1) * jobs > limit.size);
}

bool keeps_partition(const SlurmJob& job, const Place& place)
{
    const auto own = split(job.partition, ',');
    return std::find(own.begin(), own.end(), place.partition.name) != own.end();
}

bool are_accounts_hidden(const SlurmJob& job, const Policy& policy)
{
    return !policy.associations.empty() && !find_account(policy, job.account);
}

const Association* association_of(const SlurmJob& job, const Policy& policy, std::string_view partition)
{
    const Association* found = nullptr;
    for (const Association& one : policy.associations)
        if (one.personal && one.account == job.account &&
            (one.partition == partition || (one.partition.empty() && !found)))
            found = &one;
    return found;
}

std::vector<Bound> bounds_of(const SlurmJob& job, const Place& place)
{
    std::vector<Bound> bounds;
    const auto add = [&](const Limit& limit, const std::string& holder, bool of_qos, bool personal) {
        const std::uint64_t held = holding(job, place.partition, limit.resource);
        if (std::none_of(bounds.begin(), bounds.end(),
                         [&](const Bound& earlier) { return sets_aside(earlier, limit, of_qos); }))
            bounds.push_back({limit, holder, of_qos, personal,
                              limit.used + amount_of(limit.used_by_account, job.account), held,
                              asked_of(job, limit, held)});
    };
    const Qos* own = find_by_name(place.policy.qos, place.qos);
    const Qos* shared = find_by_name(place.policy.qos, place.partition.own_qos);
    const bool own_first = own && own->overrides_partition_qos;
    for (const Qos* qos : {own_first ? own : shared, own_first ? shared : own}) {
        if (!qos)
            continue;
        const std::string holder = qos == own
                                       ? format("QOS {}", qos->name)
                                       : format("QOS {} of partition {}", qos->name, place.partition.name);
        // Where the job is, it has been counted as submitted.
        const bool is_new = qos == own ? place.qos != job.qos : !keeps_partition(job, place);
        for (const Limit& limit : qos->limits)
            if (is_new || limit.resource != Limit::submissions)
                add(limit, holder, true, false);
    }

    // What an account allows each job and user is already in the user's own association.
    constexpr int deepest = 32;
    const Association* level = association_of(job, place.policy, place.partition.name);
    for (int depth = 0; level && depth < deepest; ++depth) {
        for (const Limit& limit : level->limits)
            if ((level->personal || limit.scope == Scope::group) && limit.resource != Limit::submissions)
                add(limit, "account " + level->account, false, level->personal);
        level = find_account(place.policy, level->personal ? level->account : level->parent);
    }
    return bounds;
}

} // namespace swhy
