#include "base/environment.h"

#include <sys/stat.h>
#include <unistd.h>

namespace swhy {
namespace {

bool is_program(const std::string& path)
{
    struct stat status {};
    return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && access(path.c_str(), X_OK) == 0;
}

} // namespace

void EnvironmentChange::apply_to(Environment& environment) const
{
    for (const std::string& name : unset)
        environment.erase(name);
    for (const auto& [name, value] : set)
        environment[name] = value;
}

EnvironmentChange EnvironmentChange::reversal(const Environment& before) const
{
    EnvironmentChange back;
    const auto restore = [&](const std::string& name) {
        if (const auto held = before.find(name); held != before.end())
            back.set.insert(*held);
        else
            back.unset.push_back(name);
    };
    for (const std::string& name : unset)
        restore(name);
    for (const auto& [name, value] : set)
        restore(name);
    return back;
}

Environment make_environment(const char* const* entries)
{
    Environment environment;
    for (; entries && *entries; ++entries) {
        const std::string_view entry = *entries;
        if (const std::size_t equals = entry.find('='); equals != std::string_view::npos)
            environment.emplace(entry.substr(0, equals), entry.substr(equals + 1));
    }
    return environment;
}

Environment current_environment()
{
    return make_environment(environ);
}

std::string lookup(const StringMap& map, std::string_view name)
{
    const auto found = map.find(name);
    return found == map.end() ? std::string() : found->second;
}

std::string find_program(std::string_view name, std::string_view search_path,
                         const std::function<bool(const std::string&)>& may_look_at)
{
    const auto is_found = [&](const std::string& path) {
        return (!may_look_at || may_look_at(path)) && is_program(path);
    };
    if (contains(name, "/"))
        return is_found(std::string(name)) ? std::string(name) : std::string();
    for (const std::string_view folder : split(search_path, ':')) {
        std::string path = std::string(folder.empty() ? "." : folder).append("/").append(name);
        if (is_found(path))
            return path;
    }
    return {};
}

} // namespace swhy
