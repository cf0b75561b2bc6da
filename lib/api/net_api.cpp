#include "api/answer.h"
#include "base/format.h"
#include "base/process.h"
#include "net/check.h"
#include "net/interfaces.h"
#include "net/own_address.h"
#include "net/pin.h"

using namespace swhy;

namespace {

// srun reads its options in order and ends at --version, so this submits nothing.
bool srun_accepts(Strings options)
{
    options.insert(options.begin(), "srun");
    options.emplace_back("--version");
    const auto output = run({.arguments = options});
    return output && output->succeeded();
}

} // namespace

swhy_answer* swhy_addr(const swhy_context* context, const char* spec)
{
    return api::respond(context, [&]() -> api::Reply {
        if (const Status valid = spec ? net::check_spec(spec, context->config) : Done{}; !valid)
            return query::bad_call(format("cannot use that SPEC: {}", valid.error().message));
        const auto own = net::own_address(spec ? spec : "", current_environment(), context->config,
                                          net::list_interfaces());
        if (!own)
            return own.error();
        if (own->candidates.empty())
            return encode_full(own->choice).set("note", own->note);
        return {Value::object().set("candidates", encode(own->candidates)), SWHY_FAILED,
                "this host is on several networks, so name one; `swhy check` shows which of them work"};
    });
}

swhy_answer* swhy_check(const swhy_context* context, const char* const* srun_options,
                        const char* const* command)
{
    return api::respond(context, [&]() -> api::Reply {
        const Strings options = api::strings_from(srun_options);
        if (const Status valid = net::check_srun_options(options); !valid)
            return query::bad_call(valid.error().message);
        const auto report = net::run_check(context->config, options, api::strings_from(command));
        if (!report && !options.empty() && !srun_accepts(options) && srun_accepts({}))
            return query::bad_call("the check did not run: srun refused its options");
        if (!report)
            return report.error();
        return {encode_full(*report), report->survey.findings.empty() ? SWHY_OK : SWHY_FAILED};
    });
}
