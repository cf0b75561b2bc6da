// A job that its partition does not take, and where else it could go.
#include "base/format.h"
#include "diagnose/ceiling.h"
#include "diagnose/node_pool.h"
#include "diagnose/rules/waiting.h"

#include <algorithm>

namespace swhy::rules {
namespace {

// False if it misses none of the limits that are compared.
bool add_misfits(const Evidence& evidence, const SlurmJob& job, Finding& cause)
{
    std::uint64_t longest = 0; // In a partition where that is all that stands in its way, like the next.
    std::uint64_t largest = 0;
    for (const Place& place : places_of(evidence, job)) {
        const Strings found = misfits(job, place);
        cause.evidence.insert(cause.evidence.end(), found.begin(), found.end());
        if (found.size() == 1 && is_too_long(job, place))
            longest = std::max(longest, ceiling_of(Need::time, job, place).value_or(Ceiling()).size);
        if (found.size() == 1 && is_too_large_in_memory(job, place.partition))
            largest = std::max(largest, ceiling_of(Need::memory, job, place).value_or(Ceiling()).size);
    }
    if (longest > 0)
        cause.advice.push_back(advice_to_shorten(evidence, longest));
    if (largest > 0)
        cause.advice.push_back(advice_to_shrink(evidence, largest));
    return !cause.evidence.empty();
}

// Newer releases of Slurm may give no more of a reason than PartitionConfig.
bool is_refused(const Evidence& evidence, const SlurmJob& job)
{
    const auto own = place_in(evidence, job, job.partition);
    return job.is_not_admitted() ||
           (job.reason == "PartitionConfig" && own && contains(own->partition.accounts.denied, job.account));
}

void add_refusal(const Evidence& evidence, const SlurmJob& job, Finding& cause)
{
    const bool of_qos = contains(job.reason, "QOS");
    const bool several = contains(job.partition, ",");
    cause.summary = format("pending: {} does not allow its {}",
                           several ? "one of its partitions" : "its partition", of_qos ? "QOS" : "account");
    if (several)
        add_misfits(evidence, job, cause);
    if (const std::string& name = of_qos ? job.qos : job.account; !name.empty())
        cause.evidence.push_back(
            format("Its {} is {}, and it was sent to {}.", of_qos ? "QOS" : "account", name, job.partition));
}

// Of several partitions, Slurm's reason speaks of the one that it tried last. False if no other would do.
bool add_wait_in_the_others(const Evidence& evidence, const SlurmJob& job, Finding& cause)
{
    Strings fitting;
    Strings sentences;
    for (const Place& place : places_of(evidence, job))
        if (Strings found = misfits(job, place); !found.empty())
            std::ranges::move(found, std::back_inserter(sentences));
        else if (place.partition.open && would_take(job, place) && NodePool(job, place.partition).suffices())
            fitting.push_back(place.partition.name);
    if (fitting.empty() || sentences.empty())
        return false;
    cause = wait_because("it waits its turn in " + join_and(fitting));
    cause.confidence = Confidence::likely;
    SlurmJob narrowed = job;
    narrowed.partition = join(fitting, ",");
    add_obstacles_ahead(evidence, narrowed, cause);
    std::ranges::move(sentences, std::back_inserter(cause.evidence));
    return true;
}

} // namespace

std::vector<Place> places_of(const Evidence& evidence, const SlurmJob& job)
{
    std::vector<Place> places;
    for (const std::string_view name : split(job.partition, ','))
        if (const auto place = place_in(evidence, job, name))
            places.push_back(*place);
    return places;
}

void offer_other_places(const Evidence& evidence, const SlurmJob& job, Finding& cause)
{
    constexpr std::size_t most_named = 3; // So that the command fits on a line.
    if (!evidence.policy)
        return;
    const auto places = other_places(*evidence.policy, job);
    // With a list of partitions for one part, Slurm 22.05 never starts a heterogeneous job.
    const std::size_t most_partitions = contains(evidence.job, "+") ? 1 : most_named;
    const char* would = are_accounts_hidden(job, *evidence.policy) ? "may" : "would";
    Strings partitions;
    Strings qos;
    for (const Place& place : places)
        if (place.qos == job.qos && partitions.size() < most_partitions)
            partitions.push_back(place.partition.name);
        else if (keeps_partition(job, place) && qos.size() < most_named && !contains(qos, place.qos))
            qos.push_back(place.qos);
    const std::string update = format("scontrol update JobId={}", evidence.job);
    if (!partitions.empty())
        cause.advice.push_back(
            format("It {} fit {}. If {} you: `{} Partition={}`.", would, join_and(partitions),
                   partitions.size() == 1 ? "that suits" : "they suit", update, join(partitions, ",")));
    if (!qos.empty())
        cause.advice.push_back(format("It {} fit QOS {}. If {} suits you: `{} QOS={}`.", would, join_and(qos),
                                      qos.size() == 1 ? "that" : qos[0], update, qos[0]));
    if (partitions.empty() && qos.empty() && !places.empty())
        cause.advice.push_back(
            format("It {3} fit {0} with QOS {1}. If that suits you: `{2} Partition={0} QOS={1}`.",
                   places[0].partition.name, places[0].qos, update, would));
}

std::string advice_to_shorten(const Evidence& evidence, std::uint64_t minutes)
{
    return format("If {} will do: `scontrol update JobId={} TimeLimit={}`.",
                  format_duration(static_cast<Seconds>(minutes) * 60), evidence.job, minutes);
}

std::string advice_to_shrink(const Evidence& evidence, std::uint64_t mebibytes)
{
    return format("If {} will do: `scontrol update JobId={} MinMemoryNode={}`.",
                  format_size(mebibytes * mebibyte), evidence.job, mebibytes);
}

std::string advice_to_compare(const Evidence& evidence)
{
    return format(
        "Compare `scontrol show job {}` with `scontrol show partition`, and submit a job that fits.",
        evidence.job);
}

bool add_partition_misfit(const Evidence& evidence, const SlurmJob& job, Finding& cause)
{
    if (!job.may_misfit_partition() || !job.from_controller())
        return false;
    if (is_refused(evidence, job))
        add_refusal(evidence, job, cause);
    else if (add_wait_in_the_others(evidence, job, cause))
        return true;
    else if (!add_misfits(evidence, job, cause))
        return false;
    else if (job.awaits_nodes() && !contains(job.partition, ","))
        cause.summary = "pending: it does not fit its partition";
    if (!contains(job.partition, ","))
        cause = in_vain(std::move(cause));
    offer_other_places(evidence, job, cause);
    if (cause.advice.empty())
        cause.advice.push_back(advice_to_compare(evidence));
    return true;
}

} // namespace swhy::rules
