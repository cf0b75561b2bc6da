#include "query/logged_errors.h"

#include <algorithm>
#include <functional>

namespace swhy::query {
namespace {

using Counts = std::map<std::string_view, std::size_t>;

bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

// An apostrophe within a word, as in "can't", opens nothing.
std::string without_quotations(std::string_view text)
{
    std::string rest;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const bool opens = (text[at] == '\'' || text[at] == '"' || text[at] == '`') &&
                           (at == 0 || contains(std::string_view(" =:([{"), text.substr(at - 1, 1)));
        const std::size_t end = opens ? text.find_first_of(text[at] == '"' ? "\"" : "'`", at + 1) : text.npos;
        if (end == text.npos)
            rest += text[at];
        else
            at = end;
    }
    return rest;
}

// How often a shape must occur to have a group of its own.
std::size_t threshold(const Counts& shapes)
{
    constexpr std::size_t most_groups = 6;
    if (shapes.size() <= most_groups)
        return 1;
    std::vector<std::size_t> counts;
    for (const auto& [shape, count] : shapes)
        counts.push_back(count);
    std::ranges::sort(counts, std::greater());
    return counts[most_groups - 1] + 1;
}

} // namespace

std::string shape_of_error(std::string_view text)
{
    const std::string unquoted = without_quotations(text);
    std::string shape;
    for (const std::string_view word : words(unquoted)) {
        // "urllib3.exceptions.SSLError:" names the error, digit and all.
        const bool is_label = word.ends_with(':') && !is_digit(word[0]);
        if (contains(word, "/") || (!is_label && std::ranges::any_of(word, is_digit)))
            continue;
        std::ranges::remove_copy_if(word, std::back_inserter(shape), is_digit);
        shape += ' ';
    }
    return shape;
}

void LoggedErrors::add(const std::string& likeness, const Outcome& outcome)
{
    if (const auto& error = outcome.verdict.error)
        entries_[&outcome] = {likeness, shape_of_error(error->text)};
}

void LoggedErrors::settle()
{
    Counts writers;
    for (const auto& [outcome, entry] : entries_)
        ++writers[outcome->verdict.error->log];
    std::erase_if(entries_, [&](const auto& known) {
        return known.second.shape.empty() || writers[known.first->verdict.error->log] > 1;
    });

    std::map<std::string_view, Counts> shapes;
    for (const auto& [outcome, entry] : entries_)
        ++shapes[entry.likeness][entry.shape];
    Counts needed;
    for (const auto& [likeness, counts] : shapes)
        needed[likeness] = threshold(counts);
    for (auto& [outcome, entry] : entries_)
        entry.apart = shapes[entry.likeness][entry.shape] >= needed[entry.likeness];
}

const std::string& LoggedErrors::shape(const Outcome& outcome) const
{
    static const std::string none;
    const auto known = entries_.find(&outcome);
    return known == entries_.end() ? none : known->second.shape;
}

bool LoggedErrors::stands_apart(const Outcome& outcome) const
{
    const auto known = entries_.find(&outcome);
    return known != entries_.end() && known->second.apart;
}

} // namespace swhy::query
