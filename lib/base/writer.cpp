#include "base/writer.h"

namespace swhy {

void ValueWriter::finish(Value value)
{
    if (!open_.empty() && open_.back().value.is_array())
        open_.back().value.push(std::move(value));
    else
        finished_ = std::move(value);
}

void ValueWriter::put(const Value& value)
{
    finish(value);
}

void ValueWriter::put_text(std::string_view text)
{
    finish(text);
}

void ValueWriter::open(Shape shape)
{
    open_.push_back({shape == Shape::array ? Value::array() : Value::object()});
}

void ValueWriter::close(Shape /*shape*/)
{
    Value container = std::move(open_.back().value);
    open_.pop_back();
    finish(std::move(container));
}

void ValueWriter::begin_member(std::string_view name)
{
    open_.back().next_name = name;
}

void ValueWriter::end_member(bool keep_empty)
{
    Value value = take();
    const bool empty = value.is_null() || (value.is_text() && value.text().empty()) ||
                       (value.is_array() && value.items().empty()) ||
                       (value.is_object() && value.members().empty());
    if (!empty || keep_empty)
        open_.back().value.add(std::move(open_.back().next_name), std::move(value));
}

} // namespace swhy
