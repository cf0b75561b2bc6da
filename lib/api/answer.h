// What the C functions are made of.
#pragma once

#include "query/options.h"
#include "swhy/swhy.h"

#include <functional>

struct swhy_context {
    swhy::Config config;
    swhy::query::Options options;
    std::string problems;
    std::string refusal; // Of the last swhy_set().
};

namespace swhy::api {

// An object, an Error (see query::bad_call()), or an object that comes with a failing status.
struct Reply {
    Reply(Value object, swhy_status status = SWHY_OK, std::string error = "");
    Reply(const Error& error);
    Reply(Result<Value> result);

    Value object;
    swhy_status status = SWHY_OK;
    std::string error;
};

// Adds "schema" and any "error" to the object. Refuses a null context, and lets no exception out.
swhy_answer* respond(const swhy_context* context, const std::function<Reply()>& ask) noexcept;

// The latest attempt of one job, array task or part, with Slurm's view and no logs. `job` is as for
// swhy_explain(); a whole array is refused.
Result<Evidence> load_job(const swhy_context& context, std::string_view job,
                          std::optional<std::uint32_t> part = {});

// A list that ends with NULL, or is NULL.
Strings strings_from(const char* const* list);

} // namespace swhy::api
