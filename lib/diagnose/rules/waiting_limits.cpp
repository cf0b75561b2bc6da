// A job that a limit of its QOS or account holds up. Slurm has some 190 names for these, such as
// QOSMaxGRESPerJob, all built from the same few parts.
#include "base/format.h"
#include "diagnose/ceiling.h"
#include "diagnose/rules/waiting.h"

#include <algorithm>
#include <functional>

namespace swhy::rules {
namespace {

using Scope = Limit::Scope;
using Measure = Limit::Measure;

const char* holder_in(std::string_view reason)
{
    return reason.starts_with("Assoc") ? "your account" : "its QOS";
}

Scope scope_in(std::string_view reason)
{
    constexpr std::pair<std::string_view, Scope> marks[] = {{"Grp", Scope::group},
                                                            {"QOSMin", Scope::least},
                                                            {"PerJob", Scope::job},
                                                            {"PerNode", Scope::node},
                                                            {"PerAccount", Scope::account}};
    for (const auto& [mark, scope] : marks)
        if (contains(reason, mark))
            return scope;
    return Scope::user;
}

Measure measure_in(std::string_view reason)
{
    return contains(reason, "RunMin")                  ? Measure::running_minutes
           : contains_any(reason, {"Minutes", "Wall"}) ? Measure::minutes
                                                       : Measure::amount;
}

bool names(std::string_view reason, const Bound& bound)
{
    const Limit& limit = bound.limit;
    const std::string subject = lower(reason.substr(0, reason.find("Per")));
    const std::string_view kind = std::string_view(limit.resource).substr(0, limit.resource.find('/'));
    return bound.of_qos != reason.starts_with("Assoc") && limit.scope == scope_in(reason) &&
           limit.measure == measure_in(reason) &&
           (contains(subject, kind) || (kind == Limit::jobs && contains(subject, "wall")));
}

// "4 CPUs", "2 GiB", "90 GPU-hours"
std::string quantity(const Limit& limit, std::uint64_t count)
{
    const std::string& resource = limit.resource;
    const bool of_time = limit.measure != Measure::amount;
    if (resource == Limit::jobs)
        return of_time ? format_duration(static_cast<Seconds>(count) * 60) : format_count(count, "job");
    if (resource == "mem" && !of_time)
        return format_size(count * mebibyte);
    const std::string unit = resource == "cpu"                   ? "CPU"
                             : resource == "node"                ? "node"
                             : resource == "mem"                 ? "MiB"
                             : resource == "billing"             ? "billing unit"
                             : resource == "gres/gpu"            ? "GPU"
                             : resource.starts_with("gres/gpu:") ? format("{} GPU", after(resource, ":"))
                                                                 : "";
    constexpr std::uint64_t many_minutes = 6000;
    const bool in_hours = limit.size >= many_minutes;
    const std::uint64_t rounded =
        in_hours && count > 0 ? std::max<std::uint64_t>((count + 30) / 60, 1) : count;
    const char* time = in_hours ? "hour" : "minute";
    if (unit.empty())
        return format("{} of {}", of_time ? format_count(rounded, time) : std::to_string(count), resource);
    return of_time ? format_count(rounded, format("{}-{}", unit, time)) : format_count(count, unit);
}

std::string allowance(const Bound& bound)
{
    const Limit& limit = bound.limit;
    const std::string size = quantity(limit, limit.size);
    const char* whom = bound.personal                  ? "you"
                       : limit.scope == Scope::user    ? "each user"
                       : limit.scope == Scope::account ? "each account"
                                                       : "all its users together";
    switch (limit.scope) {
    case Scope::least:
        return format("{} demands at least {}", bound.holder, size);
    case Scope::job:
        return format("{} allows one job {}", bound.holder, size);
    case Scope::node:
        return format("{} allows {}", bound.holder, size);
    default:
        return format("{} {} {} {}{}", bound.holder, bound.is_budget() ? "grants" : "allows", whom, size,
                      bound.is_budget() ? "" : " at a time");
    }
}

std::string sentence_on(const Bound& bound)
{
    const Limit& limit = bound.limit;
    const bool counts_jobs = limit.resource == Limit::jobs && limit.measure == Measure::amount;
    std::string text = bound.asked && !counts_jobs
                           ? format("It asks for {}{}, and {}.", quantity(limit, *bound.asked),
                                    limit.scope == Scope::node ? " on a node" : "", allowance(bound))
                           : allowance(bound) + ".";
    if (text.starts_with("account"))
        text[0] = 'A';
    const bool own = bound.personal || limit.scope == Scope::user;
    if (bound.used + limit.claimed == 0 || bound.bars())
        return text;
    if (bound.is_budget())
        return format(
            "{} Spent so far: {}.{}", text, quantity(limit, bound.used),
            limit.claimed > 0 ? format(" Running jobs may yet use {}.", quantity(limit, limit.claimed)) : "");
    if (counts_jobs)
        return format("{} {} {} running.", text, own ? "You have" : "They have", bound.used);
    return format("{} {} hold {}.", text, own ? "Your running jobs" : "Their running jobs",
                  quantity(limit, bound.used));
}

// For a job that waits for one reason alone, a smaller request that lets it start.
void offer_less(const Evidence& evidence, const SlurmJob& job, const Place& place,
                const std::vector<Bound>& blocking, Finding& cause)
{
    // What bars it comes first; the rest passes as other jobs end.
    const bool barred = std::any_of(blocking.begin(), blocking.end(), std::mem_fn(&Bound::bars));
    const auto all = [&](const auto& holds) {
        return std::all_of(blocking.begin(), blocking.end(),
                           [&](const Bound& bound) { return holds(bound) || (barred && !bound.bars()); });
    };
    if (all([](const Bound& bound) { return bound.limit.measure != Measure::amount; })) {
        std::uint64_t minutes = ceiling_of(Need::time, job, place).value_or(Ceiling{UINT32_MAX}).size;
        for (const Bound& bound : blocking) {
            const Limit& limit = bound.limit;
            const std::uint64_t left = limit.size - std::min(limit.size, bound.used + limit.claimed);
            if (!bound.bars() && limit.measure != Measure::amount)
                minutes = std::min(minutes, left / std::max<std::uint64_t>(bound.held, 1));
        }
        if (minutes > 0)
            cause.advice.push_back(advice_to_shorten(evidence, minutes));
    }
    else if (const auto ceiling = ceiling_of(Need::memory, job, place);
             ceiling && ceiling->size > 0 && all([](const Bound& bound) {
                 return bound.limit.resource == "mem" && bound.limit.scope != Scope::least && bound.bars();
             }))
        cause.advice.push_back(advice_to_shrink(evidence, ceiling->size));
}

void say_where_to_look(const Evidence& evidence, const SlurmJob& job, Finding& cause)
{
    if (!cause.will_not_start && measure_in(job.reason) != Measure::minutes)
        cause.evidence.emplace_back(
            "It starts once other jobs have ended, unless it is over that limit by itself.");
    if (job.account.empty())
        return;
    if (job.reason.starts_with("Assoc") && evidence.policy && are_accounts_hidden(job, *evidence.policy))
        cause.advice.push_back(
            format("Ask an admin for the limits of account {}, which this cluster hides from its users.",
                   job.account));
    else if (job.reason.starts_with("Assoc"))
        cause.advice.push_back(
            format("`sacctmgr -P show assoc account={0}` lists the limits, though they may be those of an "
                   "account above it. "
                   "`scontrol show assoc_mgr flags=assoc accounts={0}` shows what is used of them.",
                   job.account));
    else
        cause.advice.push_back(
            format("`sacctmgr -P show qos` lists the limits of its QOS, {}, and of any that "
                   "its partition has. `scontrol show assoc_mgr flags=qos` shows what is "
                   "used of them.",
                   job.qos));
}

// What stands between the job and one of its partitions.
struct Obstacles {
    std::vector<Bound> named;    // By Slurm's reason.
    std::vector<Bound> blocking; // Those of them that the figures bear out, and all that bar it for good.
    bool explained = false;
    bool lasting = false;
    bool of_budget = false;
    bool by_whole_nodes = false;
};

Obstacles obstacles_in(const SlurmJob& job, const Place& place)
{
    Obstacles found;
    for (const Bound& bound : bounds_of(job, place)) {
        const bool named = names(job.reason, bound);
        if (named)
            found.named.push_back(bound);
        if (!bound.bars() && !(named && bound.blocks()))
            continue;
        found.blocking.push_back(bound);
        found.explained |= named;
        found.lasting |= bound.bars();
        found.of_budget |= bound.is_budget();
        found.by_whole_nodes |= bound.limit.resource == "cpu" && bound.held > amount_of(job.resources, "cpu");
    }
    return found;
}

void add_sentences(const std::vector<Bound>& bounds, Finding& cause)
{
    for (const Bound& bound : bounds)
        if (std::string sentence = sentence_on(bound); !contains(cause.evidence, sentence))
            cause.evidence.push_back(std::move(sentence));
}

} // namespace

Finding wait_for_limit(std::string_view reason)
{
    const Scope scope = scope_in(reason);
    if (scope == Scope::least)
        return in_vain(wait_because("it asks for less than its QOS demands"));
    if (scope == Scope::job || scope == Scope::node)
        return in_vain(wait_because(format("it asks for more than {} allows one job", holder_in(reason))));
    if (measure_in(reason) == Measure::minutes)
        return wait_because(format("too little is left of the time granted to {}", holder_in(reason)));
    return wait_because(format("it would exceed a limit of {}", holder_in(reason)));
}

void add_accounting_limit(const Evidence& evidence, const SlurmJob& job, Finding& cause)
{
    const auto places = places_of(evidence, job);
    bool explained = false;
    bool lasting = !places.empty();
    bool of_budget = false;
    bool by_whole_nodes = false;
    bool barred_by_named = false;
    for (const Place& place : places) {
        const Obstacles found = obstacles_in(job, place);
        if (!found.explained)
            add_sentences(found.named, cause);
        add_sentences(found.blocking, cause);
        for (std::string& misfit : misfits(job, place))
            cause.evidence.push_back(std::move(misfit));
        if (found.explained && cause.advice.empty())
            offer_less(evidence, job, place, found.blocking, cause);
        explained |= found.explained;
        lasting &= found.lasting;
        of_budget |= found.of_budget;
        by_whole_nodes |= found.by_whole_nodes;
        barred_by_named |= std::any_of(found.named.begin(), found.named.end(), std::mem_fn(&Bound::bars));
    }
    if (by_whole_nodes && places.size() == 1 && places[0].partition.whole_nodes)
        cause.evidence.push_back(
            format("Partition {} gives only whole nodes, so Slurm counts all their CPUs.", job.partition));
    else if (by_whole_nodes) {
        cause.evidence.emplace_back("It takes whole nodes, so Slurm counts all their CPUs.");
        cause.advice.emplace_back("If it has --exclusive and can do without, submit it again without that.");
    }
    else if (!explained && !lasting && !cause.evidence.empty())
        cause.evidence.push_back(
            format("By these figures it would fit. Slurm may count more, such as {}, or have yet to look at "
                   "it again.",
                   contains(evidence.job, "+") ? "all the job's parts together" : "whole cores"));
    cause.evidence.push_back(format("Slurm's reason is {}.", job.reason));

    if (lasting && !cause.will_not_start) {
        cause.summary = "pending: it is over a limit even by itself";
        cause = in_vain(std::move(cause));
        // An admin who changes a job frees it from that limit, and Slurm does not show that.
        cause.confidence = barred_by_named ? cause.confidence : Confidence::likely;
    }
    if (lasting || of_budget)
        offer_other_places(evidence, job, cause);
    if (lasting && cause.advice.empty())
        cause.advice.emplace_back("Cancel it, and submit a job that keeps to that.");
    else if (!lasting && of_budget)
        cause.advice.emplace_back("Ask an admin for more time, or whether it is renewed.");
    else if (!lasting && explained)
        cause.evidence.emplace_back("It can start once enough of those jobs have ended.");
    else if (!lasting)
        say_where_to_look(evidence, job, cause);
}

} // namespace swhy::rules
