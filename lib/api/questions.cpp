// The questions on jobs and on the installation.
#include "api/answer.h"
#include "query/answers.h"

using namespace swhy;
using query::Session;

namespace {

std::optional<std::string> given(const char* text)
{
    return text ? std::optional<std::string>(text) : std::nullopt;
}

template <class Question>
swhy_answer* ask(const swhy_context* context, const Question& question)
{
    return api::respond(context, [&]() -> api::Reply {
        Session session(context->config, context->options);
        return question(session);
    });
}

} // namespace

swhy_answer* swhy_explain(const swhy_context* context, const char* job)
{
    return ask(context, [&](Session& session) { return query::explain(session, given(job)); });
}

swhy_answer* swhy_explain_name(const swhy_context* context, const char* name)
{
    return ask(context, [&](Session& session) {
        return name && *name ? query::explain_name(session, name) : query::bad_call("the name is empty");
    });
}

swhy_answer* swhy_show(const swhy_context* context, const char* job)
{
    return ask(context, [&](Session& session) { return query::show(session, given(job)); });
}

swhy_answer* swhy_list(const swhy_context* context)
{
    return ask(context, query::list);
}

swhy_answer* swhy_bundle(const swhy_context* context, const char* job, const char* path, int with_logs)
{
    return ask(context, [&](Session& session) {
        return job ? query::bundle(session, job, given(path), with_logs != 0)
                   : query::bad_call("the job is NULL");
    });
}

swhy_answer* swhy_nodes(const swhy_context* context)
{
    return ask(context, query::nodes);
}

swhy_answer* swhy_doctor(const swhy_context* context)
{
    return ask(context, [](Session& session) {
        Value report = query::doctor(session);
        const swhy_status status = report["sound"].flag() == true ? SWHY_OK : SWHY_FAILED;
        return api::Reply(std::move(report), status);
    });
}

swhy_answer* swhy_prune(const swhy_context* context, int dry_run)
{
    return ask(context, [&](Session& session) -> api::Reply {
        auto pruned = query::prune(session, dry_run != 0);
        if (pruned && !(*pruned)["problems"].items().empty())
            return {std::move(*pruned), SWHY_FAILED, "some records could not be removed"};
        return pruned;
    });
}
