// Takes a document piece by piece, so that one walk over a struct can give a Value or JSON text.
#pragma once

#include "base/value.h"

namespace swhy {

class Writer {
public:
    enum class Shape { array, object };

    virtual ~Writer() = default;

    virtual void put(const Value& value) = 0;
    virtual void put_text(std::string_view text) = 0;
    virtual void open(Shape shape) = 0;
    virtual void close(Shape shape) = 0;
    // Around each value of an object. Empty are null, "", [] and {}.
    virtual void begin_member(std::string_view name) = 0;
    virtual void end_member(bool keep_empty) = 0;
};

class ValueWriter final : public Writer {
public:
    Value take() { return std::move(finished_); }

    void put(const Value& value) override;
    void put_text(std::string_view text) override;
    void open(Shape shape) override;
    void close(Shape shape) override;
    void begin_member(std::string_view name) override;
    void end_member(bool keep_empty) override;

private:
    struct Container {
        Value value;
        std::string next_name;
    };

    void finish(Value value);

    std::vector<Container> open_;
    Value finished_;
};

} // namespace swhy
