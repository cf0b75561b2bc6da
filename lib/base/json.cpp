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
    JsonWriter writer;
    writer.put(value);
    return writer.take();
}

void JsonWriter::separate()
{
    if (!text_.empty() && text_.back() != '{' && text_.back() != '[' && text_.back() != ':')
        text_ += ',';
}

void JsonWriter::put(const Value& value)
{
    if (value.is_object()) {
        open(Shape::object);
        for (const Value::Member& member : value.members()) {
            begin_member(member.name);
            put(member.value);
            end_member(true);
        }
        return close(Shape::object);
    }
    if (value.is_array()) {
        open(Shape::array);
        for (const Value& item : value.items())
            put(item);
        return close(Shape::array);
    }
    if (value.is_text())
        return put_text(value.text());
    separate();
    if (const auto flag = value.flag())
        text_ += *flag ? "true" : "false";
    else if (const auto whole = value.integer())
        text_ += std::to_string(*whole);
    else if (const auto number = value.number(); number && std::isfinite(*number * 1000))
        text_ += format("{}", std::round(*number * 1000) / 1000);
    else
        text_ += "null";
}

void JsonWriter::put_text(std::string_view text)
{
    const auto is_plain = [](char letter) {
        return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
    };
    separate();
    if (std::all_of(text.begin(), text.end(), is_plain))
        ((text_ += '"') += text) += '"';
    else
        text_ += Json(text).dump(-1, ' ', true, Json::error_handler_t::replace);
}

void JsonWriter::open(Shape shape)
{
    separate();
    text_ += shape == Shape::array ? '[' : '{';
}

void JsonWriter::close(Shape shape)
{
    text_ += shape == Shape::array ? ']' : '}';
}

void JsonWriter::begin_member(std::string_view name)
{
    const std::size_t start = text_.size();
    put_text(name);
    text_ += ':';
    open_members_.push_back({start, text_.size()});
}

void JsonWriter::end_member(bool keep_empty)
{
    const MemberPlace member = open_members_.back();
    open_members_.pop_back();
    const std::string_view value = std::string_view(text_).substr(member.value);
    if (!keep_empty && (value == "null" || value == "\"\"" || value == "[]" || value == "{}"))
        text_.resize(member.start);
}

} // namespace swhy
