// A JSON or TOML document. The parsers' own types take seconds to compile, so each stays in one file.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace swhy {

class Value {
public:
    struct Member;
    using Array = std::vector<Value>;
    using Object = std::vector<Member>; // In the order written.

    Value();
    Value(bool flag);
    Value(std::int64_t number);
    template <std::integral Integer>
    Value(Integer number) : Value(static_cast<std::int64_t>(number))
    {
    }
    Value(double number);
    Value(std::string text);
    Value(std::string_view text);
    Value(const char* text);
    Value(Array items);
    Value(Object members);
    Value(const Value& other);
    Value(Value&& other) noexcept;
    Value& operator=(const Value& other);
    Value& operator=(Value&& other) noexcept;
    ~Value();

    static Value array();
    static Value object();

    bool is_null() const;
    bool is_text() const;
    bool is_array() const;
    bool is_object() const;
    std::string_view type_name() const;

    // Reading never fails: a value of another type reads as nothing, or as empty.
    std::optional<bool> flag() const;
    std::optional<std::int64_t> integer() const;
    std::optional<double> number() const;
    const std::string& text() const;
    const Array& items() const;
    const Object& members() const;
    const Value& operator[](std::string_view name) const; // Null if absent.

    // These turn any other type into an empty object or array first.
    Value& set(std::string_view name, Value value); // Replaces or adds, and returns the object.
    Value& add(std::string name, Value value);      // Adds without a search, and returns the member.
    Value& push(Value value);                       // Returns the item.

    int line = 0; // In the TOML file that it came from.

private:
    std::variant<std::monostate, bool, std::int64_t, double, std::string, Array, Object> data_;
};

struct Value::Member {
    std::string name;
    Value value;
};

} // namespace swhy
