#include "api/answer.h"
#include "runtime/diff.h"

using namespace swhy;

swhy_answer* swhy_diff(const swhy_context* context, const char* first_job, const char* second_job)
{
    return api::respond(context, [&]() -> api::Reply {
        if (!first_job || !second_job)
            return query::bad_call("diff needs two jobs: a good run and a bad one");
        const auto good = api::load_job(*context, first_job);
        if (!good)
            return good.error();
        const auto bad = api::load_job(*context, second_job);
        if (!bad)
            return bad.error();
        const auto comparison = runtime::compare_runs(*good, *bad);
        if (!comparison)
            return comparison.error();
        return encode_full(*comparison);
    });
}
