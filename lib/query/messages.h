// Tells apart jobs that ended alike, by the last messages in their logs.
#pragma once

#include "query/patterns.h"

#include <map>

namespace swhy::query {

// An error's text without what varies from task to task: numbers, paths and whatever is quoted.
std::string shape_of_error(std::string_view text);

class Messages {
public:
    // `likeness` is the same for those that ended alike. The outcome must outlive this.
    void add(const std::string& likeness, const Outcome& outcome);
    // Once all are added.
    void settle();

    // The same for those that belong together; empty for one that logged no error of its own.
    std::string key(const Outcome& outcome) const;
    // Each text once, in the members' order. Empty unless every member has a message.
    Strings of(const Outcomes& members) const;

private:
    struct Entry {
        std::string likeness;
        std::string shape; // Empty for a line that is no error: it may be any word of progress.
        std::string key;
    };

    void group_the_common(std::string_view (*name_of)(std::string_view shape));

    std::map<const Outcome*, Entry> entries_;
};

} // namespace swhy::query
