#include "base/value.h"

namespace swhy {
namespace {

// Not local to their functions: a task may be forked while another thread of slurmstepd holds their guard.
const Value absent;
const std::string no_text;
const Value::Array no_items;
const Value::Object no_members;

template <class T, class Variant>
const T& held_or(const Variant& data, const T& empty)
{
    const T* held = std::get_if<T>(&data);
    return held ? *held : empty;
}

template <class T, class Variant>
std::optional<T> if_held(const Variant& data)
{
    const T* held = std::get_if<T>(&data);
    return held ? std::optional(*held) : std::nullopt;
}

template <class T, class Variant>
T& turned_into(Variant& data)
{
    T* held = std::get_if<T>(&data);
    return held ? *held : data.template emplace<T>();
}

} // namespace

Value::Value() = default;
Value::Value(bool flag) : data_(flag) {}
Value::Value(std::int64_t number) : data_(number) {}
Value::Value(double number) : data_(number) {}
Value::Value(std::string text) : data_(std::move(text)) {}
Value::Value(std::string_view text) : data_(std::string(text)) {}
Value::Value(const char* text) : data_(std::string(text)) {}
Value::Value(Array items) : data_(std::move(items)) {}
Value::Value(Object members) : data_(std::move(members)) {}
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

Value Value::array()
{
    return Array();
}
Value Value::object()
{
    return Object();
}
bool Value::is_null() const
{
    return data_.index() == 0;
}
bool Value::is_text() const
{
    return std::holds_alternative<std::string>(data_);
}
bool Value::is_array() const
{
    return std::holds_alternative<Array>(data_);
}
bool Value::is_object() const
{
    return std::holds_alternative<Object>(data_);
}

std::string_view Value::type_name() const
{
    constexpr std::string_view names[] = {"nothing", "true or false", "a whole number", "a number",
                                          "text",    "a list",        "a table"};
    return names[data_.index()];
}

std::optional<bool> Value::flag() const
{
    return if_held<bool>(data_);
}
std::optional<std::int64_t> Value::integer() const
{
    return if_held<std::int64_t>(data_);
}

std::optional<double> Value::number() const
{
    if (const auto whole = integer())
        return static_cast<double>(*whole);
    return if_held<double>(data_);
}

const std::string& Value::text() const
{
    return held_or(data_, no_text);
}
const Value::Array& Value::items() const
{
    return held_or(data_, no_items);
}
const Value::Object& Value::members() const
{
    return held_or(data_, no_members);
}

const Value& Value::operator[](std::string_view name) const
{
    for (const Member& member : members())
        if (member.name == name)
            return member.value;
    return absent;
}

Value& Value::set(std::string_view name, Value value)
{
    for (Member& member : turned_into<Object>(data_))
        if (member.name == name) {
            member.value = std::move(value);
            return *this;
        }
    add(std::string(name), std::move(value));
    return *this;
}

Value& Value::add(std::string name, Value value)
{
    auto& members = turned_into<Object>(data_);
    // Growing one by one would move most members several times.
    if (constexpr std::size_t usual_size = 8; members.empty())
        members.reserve(usual_size);
    members.push_back({std::move(name), std::move(value)});
    return members.back().value;
}

Value& Value::push(Value value)
{
    return turned_into<Array>(data_).emplace_back(std::move(value));
}

} // namespace swhy
