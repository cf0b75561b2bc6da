#pragma once

#include "base/result.h"
#include "base/writer.h"

namespace swhy {

inline constexpr std::size_t deepest_json = 32;

// Nesting past `deepest_json` is refused.
Result<Value> parse_json(std::string_view text);
// On one line, in ASCII alone. Bytes that are not UTF-8 become U+FFFD; fractions keep three digits.
std::string to_json(const Value& value);

// Writes as to_json() does.
class JsonWriter final : public Writer {
public:
    std::string take() { return std::move(text_); }

    void put(const Value& value) override;
    void put_text(std::string_view text) override;
    void open(Shape shape) override;
    void close(Shape shape) override;
    void begin_member(std::string_view name) override;
    void end_member(bool keep_empty) override;

private:
    struct MemberPlace {
        std::size_t start;
        std::size_t value;
    };

    void separate();

    std::string text_;
    std::vector<MemberPlace> open_members_;
};

} // namespace swhy
