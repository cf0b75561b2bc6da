#include "api/answer.h"
#include "config/built_in.h"
#include "query/checkup.h"
#include "query/telling_part.h"

using namespace swhy;

const char* swhy_version()
{
    return built_in::version;
}

swhy_context* swhy_new(const char* config_file)
try {
    Config config = config_file ? load_config(config_file) : load_default_config();
    std::string problems = join(query::problems_of(config), "\n");
    return new swhy_context{.config = std::move(config), .problems = std::move(problems)};
}
catch (const std::exception&) {
    return nullptr;
}

void swhy_free(swhy_context* context)
{
    delete context;
}

const char* swhy_config_problems(const swhy_context* context)
{
    return context && !context->problems.empty() ? context->problems.c_str() : nullptr;
}

const char* swhy_set(swhy_context* context, const char* name, const char* value)
try {
    if (!context || !name || !value)
        return "an argument is NULL";
    const Status set = context->options.set(name, value);
    context->refusal = set.error().message;
    return set ? nullptr : context->refusal.c_str();
}
catch (const std::exception&) {
    return "out of memory";
}

void swhy_on_progress(swhy_context* context, swhy_progress* report, void* data)
{
    if (context)
        context->options.progress = {report, data};
}

Result<Evidence> api::load_job(const swhy_context& context, std::string_view job,
                               std::optional<std::uint32_t> part)
{
    query::Session session(context.config, context.options);
    return query::load_one(session, job, part);
}
