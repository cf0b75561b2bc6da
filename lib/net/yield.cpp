// Settings that only the user may read: parameter files, and the script that is about to run.
#include "base/file.h"
#include "base/format.h"
#include "net/carried.h"
#include "net/pin.h"

#include <algorithm>

namespace swhy::net {
namespace {

constexpr std::size_t longest_text = 256 * kibibyte;

// "btl_tcp_if_exclude", as files and --mca spell OMPI_MCA_btl_tcp_if_exclude.
std::string_view parameter_of(std::string_view variable)
{
    return contains(variable, "_MCA_") ? after(variable, "_MCA_") : variable;
}

bool mentions(std::string_view text, std::string_view parameter)
{
    if (!contains(text, parameter))
        return false;
    const auto lines = split(text, '\n');
    return std::any_of(lines.begin(), lines.end(), [&](std::string_view line) {
        return !trim(line).starts_with('#') && contains(line, parameter);
    });
}

using MayOpen = std::function<bool(const std::string& path)>;

class UserSettings {
public:
    UserSettings(const Environment& environment, const Strings& command, MayOpen may_open)
        : environment_(environment), may_open_(std::move(may_open))
    {
        const std::string path = lookup(environment, "PATH");
        places_["home"] = lookup(environment, "HOME");
        places_["prefix"] = lookup(environment, "OPAL_PREFIX");
        if (const std::string launcher = find_program("mpirun", path, may_open_);
            places_["prefix"].empty() && !launcher.empty())
            places_["prefix"] = dir_name(dir_name(real_path(launcher)));
        commands_ = join(command, " ") + "\n";
        if (const std::string program = command.empty() ? "" : find_program(command[0], path, may_open_);
            !program.empty())
            if (read_head(program, 2).value_or("") == "#!")
                commands_ += read_head(program, longest_text).value_or("");
    }

    bool command_sets(const std::string& variable) const
    {
        return mentions(commands_, parameter_of(variable));
    }

    bool file_sets(const Variable& row, const std::string& variable)
    {
        for (const std::string& pattern : row.files) {
            const std::string paths = pattern.starts_with('$') ? lookup(environment_, pattern.substr(1))
                                                               : fill_in(pattern, places_);
            for (const std::string_view group : split(paths, ':'))
                for (const std::string_view path : split(group, ','))
                    if (mentions(content(std::string(path)), parameter_of(variable)))
                        return true;
        }
        return false;
    }

private:
    const std::string& content(const std::string& path)
    {
        const auto [entry, added] = files_.try_emplace(path);
        if (added && may_open_(path))
            entry->second = read_head(path, longest_text).value_or("");
        return entry->second;
    }

    const Environment& environment_;
    MayOpen may_open_;
    StringMap places_;
    StringMap files_;
    std::string commands_;
};

PinResult find_changes(const PinResult& pinned, const Environment& environment, const Strings& command,
                       MayOpen may_open)
{
    PinResult changes;
    if (pinned.contested.empty() || !pinned.pinning)
        return changes;
    const bool from_site = pinned.pinning->source == "site";
    UserSettings settings(environment, command, std::move(may_open));
    std::string owned = lookup(pinned.set, carried::owned);
    Strings left_unset, given_names;
    for (const Variable& row : pinned.contested) {
        Strings rivals = row.conflicts;
        rivals.insert(rivals.begin(), row.opposite);
        const auto given = std::find_if(rivals.begin(), rivals.end(),
                                        [&](const std::string& name) { return settings.command_sets(name); });
        const bool in_command = given != rivals.end();
        const bool in_file = std::any_of(rivals.begin(), rivals.end(), [&](const std::string& name) {
            return settings.file_sets(row, name);
        });
        if (!in_command && !in_file && !(from_site && settings.file_sets(row, row.name)))
            continue;
        changes.unset.push_back(row.name);
        if (from_site)
            continue;
        if (in_command) {
            left_unset.push_back(row.name);
            if (!contains(given_names, parameter_of(*given)))
                given_names.emplace_back(parameter_of(*given));
        }
        else if (row.invert) {
            // A variable overrides a file, so excluding every other network comes to the same.
            changes.set[row.opposite] = pinned.other_networks;
            owned += format(";{}={}", row.opposite, pinned.other_networks);
            changes.set[carried::owned] = owned;
        }
    }
    if (!left_unset.empty())
        changes.warnings.push_back({Kind::unknown,
                                    format("left {} unset, because your command gives {}.",
                                           join_and(left_unset), join_and(given_names)),
                                    "Remove the exclude for --netif to apply there too."});
    return changes;
}

} // namespace

PinResult yield_to_user(const PinResult& pinned, const Environment& environment, const Strings& command)
{
    return find_changes(pinned, environment, command, [](const std::string&) { return true; });
}

std::optional<PinResult> yield_without_waiting(const PinResult& pinned, const Environment& environment,
                                               const Strings& command)
{
    bool complete = true;
    PinResult changes = find_changes(pinned, environment, command, [&](const std::string& path) {
        const Whereabouts whereabouts = complete ? cached_whereabouts(path) : Whereabouts::unknown;
        complete = whereabouts != Whereabouts::unknown;
        return whereabouts == Whereabouts::root_filesystem;
    });
    return complete ? std::optional(std::move(changes)) : std::nullopt;
}

} // namespace swhy::net
