// A copy of a process's or a job's variables.
#pragma once

#include "base/text.h"

#include <functional>
#include <map>

namespace swhy {

using StringMap = std::map<std::string, std::string, std::less<>>;
using Environment = StringMap;

struct EnvironmentChange {
    StringMap set;
    Strings unset;

    void apply_to(Environment& environment) const;
    // The change that leads back to `before`.
    EnvironmentChange reversal(const Environment& before) const;
};

// From a null-terminated array of "NAME=value".
Environment make_environment(const char* const* entries);
Environment current_environment();
// Empty where it is not set.
std::string lookup(const StringMap& map, std::string_view name);
// The program that execvp would start, as found (links are not resolved); empty if there is none.
std::string find_program(std::string_view name, std::string_view search_path,
                         const std::function<bool(const std::string&)>& may_look_at = {});

} // namespace swhy
