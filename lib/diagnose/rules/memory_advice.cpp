#include "diagnose/rules/memory_advice.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/ceiling.h"

#include <algorithm>

namespace swhy::rules {
namespace {

// Sizes here are in MiB, as Slurm counts them.
struct Request {
    std::string_view option;
    Bytes size = 0;

    bool is_per_node() const { return option == "--mem"; }
    std::string text() const
    {
        return size % 1024 == 0 ? format("{}={}G", option, size / 1024) : format("{}={}M", option, size);
    }
};

Bytes in_mebibytes(Bytes size)
{
    return std::max<Bytes>(size / mebibyte, 1);
}

// 0 if it was not given, or cannot be what set this limit.
Bytes asked_in(const Record& record, const char* variable, Bytes limit)
{
    const Bytes asked = parse_integer<std::uint32_t>(lookup(record.variables, variable)).value_or(0);
    return asked * mebibyte <= limit ? asked : 0;
}

Bytes granted_to(const Record& record, Bytes limit)
{
    return in_mebibytes(std::min(limit, record.memory.allocated > 0 ? record.memory.allocated : limit));
}

// Twice what was asked, in the option that was used. How much is really needed, nothing can tell.
Request doubled_request(const Record& record, Bytes limit)
{
    // Later parts of a heterogeneous job inherit the first part's variables.
    const bool inherited = record.key.het_offset.value_or(0) > 0;
    const Bytes granted = granted_to(record, limit);
    if (asked_in(record, "SLURM_MEM_PER_NODE", limit) == 0) {
        if (inherited && record.variables.contains("SLURM_MEM_PER_CPU") && record.cpus > 0)
            return {"--mem-per-cpu", 2 * std::max<Bytes>(granted / record.cpus, 1)};
        if (const Bytes asked = asked_in(record, "SLURM_MEM_PER_CPU", limit); asked > 0 && !inherited)
            return {"--mem-per-cpu", 2 * asked};
        if (const Bytes asked = asked_in(record, "SLURM_MEM_PER_GPU", limit); asked > 0 && !inherited)
            return {"--mem-per-gpu", 2 * asked};
    }
    return {"--mem", 2 * granted};
}

// The most that it could have on a node where it ran, if that is known to be less than `wanted`.
std::optional<Ceiling> ceiling_below(Bytes wanted, const Story& story, const Record& record)
{
    const SlurmJob again = as_sent_again(story.slurm(), &record);
    const auto own = place_in(story.evidence, again, record.partition);
    auto ceiling = own ? ceiling_of(Need::memory, again, *own) : std::nullopt;
    return ceiling && ceiling->size < wanted ? ceiling : std::nullopt;
}

std::string for_its_part(const Record& record)
{
    return record.key.het_job ? format(", in the options of part {}+{}", *record.key.het_job,
                                       record.key.het_offset.value_or(0))
                              : "";
}

// Slurm would refuse a request for twice what proved too little.
Strings advice_at_ceiling(const Story& story, const Record& record, const Request& doubled, Bytes too_little,
                          const Ceiling& ceiling)
{
    const std::string most = Request{"--mem", ceiling.size}.text();
    const std::string instead = doubled.is_per_node() ? "" : format(" in place of {}", doubled.option);
    Strings advice;
    if (is_worth_asking(ceiling.size, too_little))
        advice.push_back(
            format("{}{}{}. That is the most that {}.", most, instead, for_its_part(record), ceiling.set_by));
    else
        advice.push_back(
            format("Use less memory: {} at most {}.", ceiling.set_by, format_size(ceiling.size * mebibyte)));
    if (const auto other =
            roomier_place(Need::memory, as_sent_again(story.slurm(), &record), *story.evidence.policy,
                          2 * too_little, std::max(ceiling.size, too_little), record.cpus))
        advice.push_back(format("Or {} {}{}{}, if {} suits you.", other->options,
                                Request{"--mem", other->size}.text(), instead, for_its_part(record),
                                other->what));
    if (ceiling.per_node)
        advice.push_back(format("Or, if its work can be spread, use more nodes, so that each holds less{}.",
                                doubled.is_per_node() ? "" : format(", with {}{}", most, instead)));
    return advice;
}

} // namespace

Strings advice_for_job(const Story& story, const Record& record, Bytes limit)
{
    const Request doubled = doubled_request(record, limit);
    const Bytes granted = granted_to(record, limit);
    // Where the number of nodes is left open, Slurm lets a request for each CPU add up to more than the
    // limit.
    if (const auto ceiling = ceiling_below(2 * granted, story, record);
        ceiling && (doubled.is_per_node() || granted <= ceiling->size))
        return advice_at_ceiling(story, record, doubled, granted, *ceiling);
    return {doubled.text() + for_its_part(record) + "."};
}

// A step's variables are its job's, so the option that srun was given is not known.
std::string advice_for_step(const Story& story, const Record& record)
{
    const Memory& memory = record.memory;
    const Bytes doubled = 2 * in_mebibytes(memory.step_limit);
    const auto ceiling = ceiling_below(doubled, story, record);
    const Request request{"--mem", ceiling ? ceiling->size : doubled};
    return format("srun {}, {}. The step's own limit was reached; the job has {}{}.", request.text(),
                  ceiling ? "the most that " + ceiling->set_by : "or twice its --mem-per-cpu if it has one",
                  format_size(memory.job_limit),
                  request.size * mebibyte > memory.job_limit ? ", and then needs more too" : "");
}

Strings advice_for_peak(const Story& story, const Record& record)
{
    const Memory& memory = record.memory;
    if (memory.peak < memory.allocated * 3 / 2)
        return advice_for_job(story, record, memory.allocated);
    const Bytes peak = in_mebibytes(memory.peak);
    if (const auto ceiling = ceiling_below(2 * peak, story, record))
        return advice_at_ceiling(story, record, {"--mem", 2 * peak}, peak, *ceiling);
    return {format("Ask for well over {} for each node.", format_size(memory.peak))};
}

} // namespace swhy::rules
