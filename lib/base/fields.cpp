#include "base/fields.h"

#include "base/format.h"

#include <algorithm>
#include <cmath>

namespace swhy {
namespace {

// A damaged document can be wrong a million times over.
constexpr std::size_t most_problems = 100;

void report(Coding& coding, const Value& value, std::string message)
{
    if (coding.problems.size() < most_problems)
        coding.problems.push_back({value.line, std::move(message)});
}

std::string shown(std::string_view text)
{
    return printable(clip(text, 60));
}

bool is_quoted(std::string_view text, std::string_view expected)
{
    if (expected == "true or false")
        return text == "true" || text == "false";
    return expected != "a table" && !text.empty() && text.find_first_not_of("0123456789+-._") == text.npos;
}

} // namespace

std::optional<std::size_t> find_name(EnumNames names, std::string_view name)
{
    for (std::size_t index = 0; index < names.size(); ++index)
        if (names[index] == name)
            return index;
    return std::nullopt;
}

bool Coding::wrong_type(const Value& value, std::string_view key, std::string_view expected)
{
    const char* fix = !strict                             ? ""
                      : expected == "text"                ? "; put it in quotes"
                      : expected == "a list"              ? "; put it in [brackets]"
                      : is_quoted(value.text(), expected) ? "; leave out the quotes"
                                                          : "";
    report(*this, value, format("{} must be {}, not {}{}", shown(key), expected, value.type_name(), fix));
    return false;
}

bool Coding::out_of_range(const Value& value, std::string_view key, bool is_negative)
{
    report(*this, value, format("{} {}", shown(key), is_negative ? "must not be negative" : "is too large"));
    return false;
}

void Coding::unknown_name(const Value& value, std::string_view key, EnumNames names)
{
    if (!strict)
        return;
    Strings quoted;
    for (const std::string_view name : names)
        quoted.push_back(format("\"{}\"", name));
    report(*this, value,
           format("{} must be one of {}, not {}", shown(key), join(quoted, ", "),
                  value.is_text() ? format("\"{}\"", shown(value.text())) : std::string(value.type_name())));
}

const Value* Fields::take(std::string_view name)
{
    if (coding_.strict)
        known_.emplace_back(name);
    const Value& value = (*source_)[name];
    return value.is_null() ? nullptr : &value;
}

void Fields::report_unknown_keys()
{
    if (!coding_.strict)
        return;
    for (const Value::Member& member : source_->members()) {
        if (std::find(known_.begin(), known_.end(), member.name) != known_.end())
            continue;
        if (find_name(coding_.top_level_keys, member.name)) {
            report(coding_, member.value,
                   format("{} is inside a table; move it above the first table", member.name));
            continue;
        }
        const Strings known(known_.begin(), known_.end());
        const auto meant = closest(member.name, known);
        report(coding_, member.value,
               format("unknown key {}; {}", shown(member.name),
                      meant ? format("did you mean {}?", *meant) : "the keys here are " + join_and(known)));
    }
}

namespace detail {

bool read(const Value& from, std::string_view key, bool& to, Coding& coding)
{
    if (!from.flag())
        return coding.wrong_type(from, key, "true or false");
    to = *from.flag();
    return true;
}

bool read(const Value& from, std::string_view key, double& to, Coding& coding)
{
    // The bound keeps later conversions to integers defined.
    const auto number = from.number();
    if (!number)
        return coding.wrong_type(from, key, "a number");
    if (!(std::fabs(*number) < 1e15))
        return coding.out_of_range(from, key, false);
    to = *number;
    return true;
}

bool read(const Value& from, std::string_view key, std::string& to, Coding& coding)
{
    if (!from.is_text())
        return coding.wrong_type(from, key, "text");
    to = from.text();
    return true;
}

bool read(const Value& from, std::string_view /*key*/, Value& to, Coding& /*coding*/)
{
    to = from;
    return true;
}

} // namespace detail
} // namespace swhy
