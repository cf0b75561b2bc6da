#include "api/answer.h"
#include "runtime/diff.h"

using namespace swhy;

swhy_answer* swhy_diff(const swhy_context* context, const char* first_job, const char* second_job)
{
    return api::respond(context, [&]() -> api::Reply {
        if (!first_job || !second_job)
            return query::bad_call("diff needs two jobs: a good run and a bad one");
        const auto bad = api::load_job(*context, second_job);
        const auto part = bad ? parse_integer<std::uint32_t>(after(bad->job, "+")) : std::nullopt;
        const auto good = api::load_job(*context, first_job, part);
        if (!good)
            return good.error();
        if (!bad)
            return bad.error();
        const auto comparison = runtime::compare_runs(*good, *bad);
        if (!comparison)
            return comparison.error();
        return encode_full(*comparison);
    });
}
