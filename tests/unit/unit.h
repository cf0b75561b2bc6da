// Check, for C++. Each file is a suite: CK_RUN_SUITE=base runs base_test.cpp alone.
#pragma once

#include "base/format.h"
#include "base/text.h"

#include <check.h>
#undef fail // It clashes with the standard streams.

namespace swhy::test {

bool add_test(const char* file, const TTest* test);

// A folder that is removed at the end of the test.
class Scratch {
public:
    Scratch();
    Scratch(const Scratch&) = delete;
    ~Scratch();

    std::string path(std::string_view name = "") const;
    // Makes the folders on the way, and returns the full path.
    std::string write(std::string_view name, std::string_view content, unsigned mode = 0644) const;

private:
    std::string root_;
};

// A file under tests/unit/data.
std::string data_path(std::string_view name);

template <class T>
std::string show(const T& value)
{
    if constexpr (requires { enum_names(value); })
        return std::string(enum_names(value)[static_cast<std::size_t>(value)]);
    else if constexpr (requires { value.has_value(); })
        return value ? show(*value) : "nothing";
    else if constexpr (std::is_same_v<T, Strings>)
        return join(value, " | ");
    else if constexpr (std::is_arithmetic_v<T> || std::is_convertible_v<T, std::string_view>)
        return format("{}", value);
    else
        return "(a value)";
}

void expect_text(std::string_view text, std::string_view part, bool wanted, const char* file, int line);
void fail_at(const std::string& message, const char* file, int line);

template <class Actual, class Expected>
void expect_equal(const Actual& actual, const Expected& expected, const char* file, int line)
{
    bool equal = false;
    if constexpr (std::is_integral_v<Actual> && std::is_integral_v<Expected>)
        equal = static_cast<long long>(actual) == static_cast<long long>(expected);
    else
        equal = actual == expected;
    if (!equal)
        fail_at(format("got {}, expected {}", show(actual), show(expected)), file, line);
}

} // namespace swhy::test

#define TEST(name)                                                                                           \
    static void name##_body(int);                                                                            \
    static const TTest name##_test = {#name, name##_body, __FILE__, __LINE__};                               \
    static const bool name##_added = swhy::test::add_test(__FILE__, &name##_test);                           \
    static void name##_body(int)

#define EXPECT(condition) ck_assert(static_cast<bool>(condition))
#define EXPECT_EQ(actual, expected) swhy::test::expect_equal(actual, expected, __FILE__, __LINE__)
#define EXPECT_HAS(text, part) swhy::test::expect_text(text, part, true, __FILE__, __LINE__)
#define EXPECT_LACKS(text, part) swhy::test::expect_text(text, part, false, __FILE__, __LINE__)
