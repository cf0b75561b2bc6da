#include "api/answer.h"

#include "base/json.h"

#include <mutex>

struct swhy_answer {
    swhy_status status = SWHY_OK;
    swhy::Value object;
    std::string json;
    std::string error;

    // The text of numbers that swhy_answer_get() has handed out.
    mutable std::mutex lock;
    mutable swhy::StringMap rendered;
};

namespace swhy::api {

Reply::Reply(Value object, swhy_status status, std::string error)
    : object(std::move(object)), status(status), error(std::move(error))
{
}

Reply::Reply(const Error& error)
    : status(error.code == query::bad_call_code ? SWHY_BAD_CALL : SWHY_FAILED), error(error.message)
{
}

Reply::Reply(Result<Value> result) : Reply(result ? Reply(std::move(*result)) : Reply(result.error())) {}

swhy_answer* respond(const swhy_context* context, const std::function<Reply()>& ask) noexcept
{
    constexpr int schema = 1;
    try {
        Reply reply = context ? ask() : Reply(query::bad_call("the context is NULL"));
        Value object;
        object.add("schema", schema);
        if (!reply.error.empty())
            object.add("error", reply.error);
        // Moved and not copied: the records of a wide step are large.
        for (const Value::Member& member : reply.object.members())
            object.add(member.name, std::move(const_cast<Value&>(member.value)));
        std::string json = to_json(object);
        return new swhy_answer{reply.status, std::move(object), std::move(json), std::move(reply.error)};
    }
    catch (const std::exception&) {
        return nullptr;
    }
}

Strings strings_from(const char* const* list)
{
    Strings strings;
    for (; list && *list; ++list)
        strings.emplace_back(*list);
    return strings;
}

} // namespace swhy::api

swhy_status swhy_answer_status(const swhy_answer* answer)
{
    return answer ? answer->status : SWHY_FAILED;
}

const char* swhy_answer_json(const swhy_answer* answer)
{
    return answer ? answer->json.c_str() : R"({"schema":1,"error":"out of memory"})";
}

const char* swhy_answer_error(const swhy_answer* answer)
{
    return !answer ? "out of memory" : answer->error.empty() ? nullptr : answer->error.c_str();
}

const char* swhy_answer_get(const swhy_answer* answer, const char* path)
try {
    if (!answer || !path)
        return nullptr;
    const swhy::Value* value = &answer->object;
    for (const std::string_view part : swhy::split(path, '.')) {
        const auto index = swhy::parse_integer<std::size_t>(part);
        value = index && *index < value->items().size() ? &value->items()[*index] : &(*value)[part];
    }
    if (value->is_text())
        return value->text().c_str();
    if (value->is_null() || value->is_array() || value->is_object())
        return nullptr;
    const std::lock_guard held(answer->lock);
    return answer->rendered.try_emplace(path, swhy::to_json(*value)).first->second.c_str();
}
catch (const std::exception&) {
    return nullptr;
}

void swhy_answer_free(swhy_answer* answer)
{
    delete answer;
}
