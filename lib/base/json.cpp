#include "base/json.h"

#include "base/format.h"

#define JSON_NO_IO
#include <nlohmann/json.hpp>

namespace swhy {
namespace {

using Json = nlohmann::json;

// Builds a Value as the parser reads, so that no second tree is made and depth is checked early.
class Builder {
public:
    bool null() { return put({}); }
    bool boolean(bool flag) { return put(flag); }
    bool number_integer(std::int64_t number) { return put(number); }
    bool number_unsigned(std::uint64_t number)
    {
        return number > INT64_MAX ? put(static_cast<double>(number)) : put(number);
    }
    bool number_float(double number, const std::string& /*text*/) { return put(number); }
    bool string(std::string& text) { return put(text); }
    static bool binary(Json::binary_t& /*bytes*/) { return false; }
    bool start_object(std::size_t /*size*/) { return enter(Value::object()); }
    bool start_array(std::size_t /*size*/) { return enter(Value::array()); }
    bool end_object() { return leave(); }
    bool end_array() { return leave(); }
    bool key(std::string& name)
    {
        key_ = name;
        return true;
    }
    bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& /*error*/)
    {
        failed_at = position;
        return false;
    }

    Value root;
    std::optional<std::size_t> failed_at;

private:
    Value& place(Value value)
    {
        if (open_.empty())
            return root = std::move(value);
        Value& parent = *open_.back();
        return parent.is_array() ? parent.push(std::move(value))
                                 : parent.add(std::move(key_), std::move(value));
    }
    bool put(Value value)
    {
        place(std::move(value));
        return true;
    }
    bool enter(Value container)
    {
        open_.push_back(&place(std::move(container)));
        return open_.size() <= deepest_json;
    }
    bool leave()
    {
        open_.pop_back();
        return true;
    }

    std::vector<Value*> open_;
    std::string key_;
};

void write_text(const std::string& text, std::string& out)
{
    const auto is_plain = [](char letter) {
        return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
    };
    if (std::all_of(text.begin(), text.end(), is_plain))
        out.append("\"").append(text).append("\"");
    else
        out += Json(text).dump(-1, ' ', true, Json::error_handler_t::replace);
}

void write(const Value& value, std::string& out)
{
    if (value.is_object()) {
        out += '{';
        for (const Value::Member& member : value.members()) {
            if (&member != value.members().data())
                out += ',';
            write_text(member.name, out);
            out += ':';
            write(member.value, out);
        }
        out += '}';
    }
    else if (value.is_array()) {
        out += '[';
        for (const Value& item : value.items()) {
            if (&item != value.items().data())
                out += ',';
            write(item, out);
        }
        out += ']';
    }
    else if (value.is_text())
        write_text(value.text(), out);
    else if (const auto flag = value.flag())
        out += *flag ? "true" : "false";
    else if (const auto whole = value.integer())
        out += std::to_string(*whole);
    else if (const auto number = value.number(); number && std::isfinite(*number * 1000))
        out += format("{}", std::round(*number * 1000) / 1000);
    else
        out += "null";
}

} // namespace

Result<Value> parse_json(std::string_view text)
{
    Builder builder;
    if (Json::sax_parse(text.data(), text.data() + text.size(), &builder))
        return std::move(builder.root);
    if (!builder.failed_at)
        return Error{format("it is nested more than {} deep", deepest_json)};
    if (*builder.failed_at > text.size())
        return Error{text.empty() ? "it is empty" : format("it is truncated after {} bytes", text.size())};
    return Error{format("it is not valid JSON at byte {}", *builder.failed_at)};
}

std::string to_json(const Value& value)
{
    std::string out;
    write(value, out);
    return out;
}

} // namespace swhy
