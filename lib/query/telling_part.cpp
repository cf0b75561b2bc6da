#include "query/telling_part.h"

#include "base/format.h"
#include "query/outcome.h"

#include <algorithm>

namespace swhy::query {
namespace {

// A grave one before a slight one. Null if no task did.
const Part* first_to_mask_failure(Session& session, Job& job)
{
    const Strings missing = job.missing;
    const auto outcomes = Explainer(session).explain_alone(job);
    job.missing = missing;
    const auto gravest = std::ranges::max_element(outcomes, {}, &Outcome::masked_gravity);
    for (const Part& part : job.parts)
        if (gravest != outcomes.end() && gravest->masked_gravity() > 0 &&
            job.name_of(part) == gravest->verdict.job)
            return &part;
    return nullptr;
}

} // namespace

const Part& telling_part(Session& session, Job& job)
{
    if (!job.is_array() && job.parts.size() > 1) {
        const auto outcomes = Explainer(session).explain(job);
        const auto deepest = std::max_element(outcomes.begin(), outcomes.end(), is_shallower);
        for (const Part& part : job.parts)
            if (deepest != outcomes.end() && deepest->failed() && job.name_of(part) == deepest->verdict.job)
                return part;
    }
    const auto rank = [](const Part& part) {
        const auto unhealthy = [](const store::Item* item) { return !item->healthy; };
        return part.items.empty() ? 0 : std::any_of(part.items.begin(), part.items.end(), unhealthy) ? 2 : 1;
    };
    if (job.is_array() && job.parts.size() > 1) {
        const Explainer explainer(session);
        for (const Part& part : job.parts)
            if (const auto attempts =
                    rank(part) == 2 ? job.load(part, store::Detail::for_diagnosis) : std::nullopt)
                if (const Finding cause = explainer.diagnose(attempts->latest).cause;
                    cause.kind != Kind::none && !is_called_off(cause))
                    return part;
        if (const Part* masking = first_to_mask_failure(session, job))
            return *masking;
    }
    return *std::max_element(job.parts.begin(), job.parts.end(),
                             [&](const Part& a, const Part& b) { return rank(a) < rank(b); });
}

Result<Evidence> load_one(Session& session, std::string_view text, std::optional<std::uint32_t> offset)
{
    auto job = find_named(session, text);
    if (!job)
        return job.error();
    if (job->is_array() && !job->is_single()) {
        const Part& first = job->parts[0];
        return bad_call(
            format("job {0} is an array: name one task, such as {0}_{1}", job->target.id, first.indexes[0]));
    }
    const auto named = std::find_if(job->parts.begin(), job->parts.end(),
                                    [&](const Part& part) { return offset && part.het_offset == offset; });
    auto attempts = job->load(named != job->parts.end() ? *named : telling_part(session, *job));
    if (!attempts)
        return only_of_earlier_job(*job);
    Strings& missing = attempts->latest.missing;
    missing.insert(missing.end(), job->missing.begin(), job->missing.end());
    return std::move(attempts->latest);
}

} // namespace swhy::query
