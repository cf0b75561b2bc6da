// Errors are values: nothing in swhy throws on purpose.
#pragma once

#include <optional>
#include <string>
#include <utility>

namespace swhy {

struct Error {
    std::string message; // Names the cause, in lower case, with no full stop.
    int code = 0;        // An errno value, where a system call failed.
};

// "WHAT: reason", from errno.
Error system_error(const std::string& what);

template <class T>
class [[nodiscard]] Result {
public:
    Result(T value) : value_(std::move(value)) {}
    Result(Error error) : error_(std::move(error)) {}

    explicit operator bool() const { return value_.has_value(); }
    T& operator*() { return *value_; }
    const T& operator*() const { return *value_; }
    T* operator->() { return &*value_; }
    const T* operator->() const { return &*value_; }
    const Error& error() const { return error_; }
    T value_or(T fallback) && { return std::move(value_).value_or(std::move(fallback)); }

private:
    std::optional<T> value_;
    Error error_;
};

struct Done {};
using Status = Result<Done>;

} // namespace swhy
