#include "query/options.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "slurm/jobs.h"
#include "store/access.h"

#include <algorithm>

namespace swhy::query {
namespace {

std::optional<Seconds> parse_period(std::string_view text)
{
    const std::size_t end = std::min(text.find_first_not_of("0123456789"), text.size());
    const auto count = parse_integer<std::uint32_t>(text.substr(0, end));
    const std::string unit = lower(trim(text.substr(end)));
    static constexpr std::pair<std::string_view, Seconds> units[] = {
        {"seconds", 1}, {"minutes", 60}, {"hours", 3600}, {"days", one_day}, {"weeks", 7 * one_day}};
    for (const auto& [name, length] : units)
        if (count && !unit.empty() && name.starts_with(unit))
            return *count * length;
    return std::nullopt;
}

} // namespace

Error bad_call(std::string message)
{
    return {std::move(message), bad_call_code};
}

void Progress::operator()(std::size_t done, std::size_t total) const
{
    constexpr std::size_t every = 64;
    if (report && done % every == 0)
        report(data, done, total);
}

Status Options::set(std::string_view name, const std::string& value)
{
    const auto refuse = [&](std::string_view wanted) {
        return bad_call(format("{} must be {}, not \"{}\"", name, wanted, clip(value, 60)));
    };
    if (name == "user") {
        const auto found = store::find_user(value);
        if (!found)
            return bad_call(format("there is no user \"{}\"", clip(value, 60)));
        user = found;
    }
    else if (name == "cluster")
        cluster = lower(value);
    else if (name == "journal")
        journal = value == "system" ? "" : value;
    else if (name == "slurm") {
        if (value != "on" && value != "off")
            return refuse("on or off");
        slurm = value == "on";
    }
    else if (name == "since") {
        const auto period = parse_period(value);
        if (!period)
            return bad_call(
                format("\"{}\" is not a period; write it as 90m, 12h, 7d or 2w", clip(value, 60)));
        since = period;
    }
    else if (name == "limit") {
        const auto count = parse_integer<std::uint32_t>(value);
        if (!count || *count == 0)
            return refuse("a number above 0");
        limit = *count;
    }
    else if (name == "jobs") {
        if (value != "all" && value != "failed")
            return refuse("all or failed");
        only_failed = value == "failed";
    }
    else
        return bad_call(format("there is no setting \"{}\"", clip(name, 60)));
    return Done{};
}

UnixMillis Options::start(Seconds default_since) const
{
    return std::max<UnixMillis>(wall_now() - static_cast<UnixMillis>(since.value_or(default_since) * 1000),
                                0);
}

std::string Target::text() const
{
    const std::string part = het_offset            ? format("+{}", *het_offset)
                             : indexes.size() == 1 ? format("_{}", indexes[0])
                             : indexes.empty()     ? ""
                                                   : format("_[{}]", fold_numbers(indexes));
    return format("{}{}{}{}", id, part, step.empty() ? "" : ".", step);
}

Result<Target> parse_target(std::string_view text)
{
    const auto refuse = [given = text](std::string_view why) {
        return bad_call(format("\"{}\" is not a job: {}", clip(given, 60), why));
    };
    text = trim(text);
    Target target{.cluster = lower(after(text, ";"))};
    text = text.substr(0, text.find(';'));

    const std::size_t dot = text.find('.');
    const std::string_view job = text.substr(0, dot);
    const std::size_t mark = job.find_first_of("_+");
    const auto id = parse_integer<std::uint32_t>(job.substr(0, mark));
    if (!id || *id == 0)
        return refuse("write it as 123, 123.0, 123_7, 123_[1-9] or 123+1");
    target.id = *id;

    if (dot != std::string_view::npos) {
        // sacct writes a heterogeneous step as 123.0+1.
        const std::string_view step = after(text, ".", "+");
        const auto number = parse_integer<std::uint32_t>(step);
        if (!number && step != "batch" && step != "interactive" && step != "extern")
            return refuse("a step is a number, batch or interactive");
        // The extern step lasts as long as the job, and has no record of its own.
        target.step = number ? std::to_string(*number) : step == "extern" ? "" : std::string(step);
    }
    if (mark == std::string_view::npos)
        return target;
    const std::string_view part = job.substr(mark + 1);
    if (job[mark] == '+') {
        target.het_offset = parse_integer<std::uint32_t>(part);
        if (!target.het_offset)
            return refuse("a number must follow the +");
    }
    else if (part != "*") {
        auto indexes = slurm::parse_indexes(part);
        if (!indexes)
            return refuse("an array's tasks are written as _7 or _[1-9,15]");
        target.indexes = std::move(*indexes);
    }
    return target;
}

std::optional<Target> target_of_output(std::string_view path)
{
    const std::string_view name = base_name(path);
    if (!name.starts_with("slurm-") || !(name.ends_with(".out") || name.ends_with(".err")))
        return std::nullopt;
    const auto target = parse_target(after(name, "slurm-", "."));
    return target ? std::optional(*target) : std::nullopt;
}

} // namespace swhy::query
