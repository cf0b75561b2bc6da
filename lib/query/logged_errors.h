// Tells apart jobs that ended alike, by the errors in their logs.
#pragma once

#include "query/outcome.h"

#include <map>

namespace swhy::query {

// An error's text without what varies from task to task: numbers, paths and whatever is quoted.
std::string shape_of_error(std::string_view text);

class LoggedErrors {
public:
    // `likeness` is the same for those that ended alike. The outcome must outlive this.
    void add(const std::string& likeness, const Outcome& outcome);
    // Once all are added.
    void settle();

    // Empty where it logged no error, or shares its log with another that failed.
    const std::string& shape(const Outcome& outcome) const;
    // It goes into a group with only those of its shape. Among many errors, the rare ones do not.
    bool stands_apart(const Outcome& outcome) const;

private:
    struct Entry {
        std::string likeness;
        std::string shape;
        bool apart = false;
    };

    std::map<const Outcome*, Entry> entries_;
};

} // namespace swhy::query
