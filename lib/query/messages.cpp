#include "query/messages.h"

#include <algorithm>
#include <functional>
#include <set>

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

// How often an error must occur to have a group of its own.
std::size_t threshold(const Counts& errors)
{
    constexpr std::size_t most_groups = 6;
    if (errors.size() <= most_groups)
        return 1;
    std::vector<std::size_t> counts;
    for (const auto& [name, count] : errors)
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

void Messages::add(const std::string& likeness, const Outcome& outcome)
{
    if (const auto& message = outcome.message())
        entries_[&outcome] = {likeness, message->is_error ? shape_of_error(message->text) : ""};
}

void Messages::settle()
{
    // In a log that several share, any line may be another's.
    Counts writers;
    for (const auto& [outcome, entry] : entries_)
        ++writers[outcome->message()->log];
    std::erase_if(entries_, [&](const auto& known) { return writers[known.first->message()->log] > 1; });

    group_the_common([](std::string_view shape) { return shape; });
    // Of many errors, most differ in a name alone. Their first word, such as "ValueError:", still sorts them.
    group_the_common([](std::string_view shape) { return shape.substr(0, shape.find(' ')); });
    group_the_common([](std::string_view /*shape*/) { return std::string_view("all the others"); });
}

void Messages::group_the_common(std::string_view (*name_of)(std::string_view shape))
{
    const auto is_left = [](const Entry& entry) { return entry.key.empty() && !entry.shape.empty(); };
    std::map<std::string_view, Counts> names;
    for (const auto& [outcome, entry] : entries_)
        if (is_left(entry))
            ++names[entry.likeness][name_of(entry.shape)];
    Counts needed;
    for (const auto& [likeness, counts] : names)
        needed[likeness] = threshold(counts);
    for (auto& [outcome, entry] : entries_)
        if (is_left(entry) && names[entry.likeness][name_of(entry.shape)] >= needed[entry.likeness])
            entry.key = name_of(entry.shape);
}

std::string Messages::key(const Outcome& outcome) const
{
    const auto known = entries_.find(&outcome);
    return known == entries_.end() ? "" : known->second.key;
}

Strings Messages::of(const Outcomes& members) const
{
    Strings texts;
    std::set<std::string_view> seen;
    for (const Outcome* member : members) {
        if (!entries_.contains(member))
            return {};
        if (const std::string& text = member->message()->text; seen.insert(text).second)
            texts.push_back(text);
    }
    return texts;
}

} // namespace swhy::query
