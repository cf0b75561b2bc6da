// One list of a struct's fields serves both directions:
//
//     void describe(Fields& field, Task& task) { field("id", task.id)("pid", task.pid); }
//
// Members may be bool, numbers, strings, enums with an enum_names() overload, described structs,
// Values, and optionals, vectors and string-keyed maps of those.
#pragma once

#include "base/environment.h"
#include "base/json.h"

#include <limits>
#include <span>
#include <utility>

namespace swhy {

using EnumNames = std::span<const std::string_view>;

template <class Enum>
std::string_view name_of(Enum value)
{
    return enum_names(value)[static_cast<std::size_t>(value)];
}

std::optional<std::size_t> find_name(EnumNames names, std::string_view name);

template <class Enum>
std::optional<Enum> parse_enum(std::string_view name)
{
    const auto index = find_name(enum_names(Enum{}), name);
    return index ? std::optional(static_cast<Enum>(*index)) : std::nullopt;
}

struct Problem {
    int line = 0;
    std::string message;
};

// How one document is read or written, and what was wrong with it.
struct Coding {
    bool keep_empty = false;  // Writing: keep null, "" and []; stored documents leave them out.
    bool strict = false;      // Reading: unknown keys and names are problems, not news from a later release.
    EnumNames top_level_keys; // Reading: in a table, these are misplaced and not misspelt.
    std::vector<Problem> problems;

    bool wrong_type(const Value& value, std::string_view key, std::string_view expected);
    bool out_of_range(const Value& value, std::string_view key, bool is_negative);
    void unknown_name(const Value& value, std::string_view key, EnumNames names);
};

class Fields {
public:
    Fields(Coding& coding, const Value* source, Writer* target)
        : coding_(coding), source_(source), target_(target)
    {
    }

    template <class T>
    Fields& operator()(std::string_view name, T& member);

    // Reading: what the document holds, for a field that has more than one shape.
    const Value* source() const { return source_; }
    void report_unknown_keys();

private:
    const Value* take(std::string_view name);

    Coding& coding_;
    const Value* source_;
    Writer* target_;
    std::vector<std::string_view> known_;
};

namespace detail {

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;
template <class T>
inline constexpr bool is_vector = false;
template <class T>
inline constexpr bool is_vector<std::vector<T>> = true;
template <class T>
inline constexpr bool is_map = false;
template <class T>
inline constexpr bool is_map<std::map<std::string, T, std::less<>>> = true;

template <class T>
void write(const T& from, Writer& to, Coding& coding)
{
    if constexpr (std::is_enum_v<T>)
        to.put_text(name_of(from));
    else if constexpr (std::is_same_v<T, std::string>)
        to.put_text(from);
    else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, Value>)
        to.put(from);
    else if constexpr (is_optional<T>)
        from ? write(*from, to, coding) : to.put({});
    else if constexpr (is_vector<T>) {
        to.open(Writer::Shape::array);
        for (const auto& item : from)
            write(item, to, coding);
        to.close(Writer::Shape::array);
    }
    else if constexpr (is_map<T>) {
        to.open(Writer::Shape::object);
        for (const auto& [name, item] : from) {
            to.begin_member(name);
            write(item, to, coding);
            to.end_member(true);
        }
        to.close(Writer::Shape::object);
    }
    else {
        to.open(Writer::Shape::object);
        Fields fields(coding, nullptr, &to);
        describe(fields, const_cast<T&>(from));
        to.close(Writer::Shape::object);
    }
}

template <class Target, class T>
auto write_document(const T& from, Coding coding)
{
    Target target;
    write(from, target, coding);
    return target.take();
}

bool read(const Value& from, std::string_view key, bool& to, Coding& coding);
bool read(const Value& from, std::string_view key, double& to, Coding& coding);
bool read(const Value& from, std::string_view key, std::string& to, Coding& coding);
bool read(const Value& from, std::string_view key, Value& to, Coding& coding);

// Leaves `to` as it was, and returns false, where `from` has the wrong type.
template <class T>
bool read(const Value& from, std::string_view key, T& to, Coding& coding)
{
    if constexpr (std::is_enum_v<T>) {
        const auto named = parse_enum<T>(from.text());
        if (named)
            to = *named;
        else
            coding.unknown_name(from, key, enum_names(T{}));
        return named.has_value();
    }
    else if constexpr (std::is_integral_v<T>) {
        const auto number = from.integer();
        if (!number)
            return coding.wrong_type(from, key, "a whole number");
        if (!std::in_range<T>(*number))
            return coding.out_of_range(from, key, std::is_unsigned_v<T> && *number < 0);
        to = static_cast<T>(*number);
    }
    else if constexpr (is_optional<T>) {
        typename T::value_type held{};
        if (!read(from, key, held, coding))
            return false;
        to = std::move(held);
    }
    else if constexpr (is_vector<T>) {
        if (!from.is_array())
            return coding.wrong_type(from, key, "a list");
        to.clear();
        to.reserve(from.items().size());
        for (const Value& item : from.items())
            if (!read(item, key, to.emplace_back(), coding))
                to.pop_back();
    }
    else if (!from.is_object())
        return coding.wrong_type(from, key, "a table");
    else if constexpr (is_map<T>) {
        for (const Value::Member& member : from.members())
            if (!read(member.value, member.name, to[member.name], coding))
                to.erase(member.name);
    }
    else {
        Fields fields(coding, &from, nullptr);
        describe(fields, to);
        fields.report_unknown_keys();
    }
    return true;
}

} // namespace detail

template <class T>
Fields& Fields::operator()(std::string_view name, T& member)
{
    if (target_) {
        target_->begin_member(name);
        detail::write(member, *target_, coding_);
        target_->end_member(coding_.keep_empty);
    }
    else if (const Value* value = take(name))
        detail::read(*value, name, member, coding_);
    return *this;
}

// For storing: empty fields are left out.
template <class T>
Value encode(const T& from)
{
    return detail::write_document<ValueWriter>(from, {});
}

// The same as to_json(encode(from)), without building the Value.
template <class T>
std::string encode_json(const T& from)
{
    return detail::write_document<JsonWriter>(from, {});
}

// For other programs: every field is there.
template <class T>
Value encode_full(const T& from)
{
    return detail::write_document<ValueWriter>(from, {.keep_empty = true});
}

// For stored documents: unknown keys are ignored, and the first wrong type is an error.
template <class T>
Result<T> decode(const Value& from)
{
    Coding coding;
    T to{};
    detail::read(from, "the document", to, coding);
    if (!coding.problems.empty())
        return Error{coding.problems.front().message};
    return to;
}

// For files that people write: takes what is right, and returns all that is not.
template <class T>
std::vector<Problem> decode_strictly(const Value& from, T& to, EnumNames top_level_keys = {})
{
    Coding coding{.strict = true, .top_level_keys = top_level_keys};
    detail::read(from, "the document", to, coding);
    return std::move(coding.problems);
}

} // namespace swhy
