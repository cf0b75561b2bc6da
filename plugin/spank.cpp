#include "plugin/spank.h"

#include "base/file.h"
#include "base/format.h"

#include <slurm/slurm.h>
#include <unistd.h>

// The host process's own settings. No public header declares them.
extern "C" [[gnu::weak]] slurm_conf_t slurm_conf;

namespace swhy::plugin {
namespace {

constexpr std::string_view config_argument = "conf=";

} // namespace

std::string Spank::config_file() const
{
    for (const std::string& argument : arguments_)
        if (argument.starts_with(config_argument))
            return argument.substr(config_argument.size());
    return {};
}

Strings Spank::unknown_arguments() const
{
    Strings unknown = arguments_;
    std::erase_if(unknown, [](const std::string& argument) { return argument.starts_with(config_argument); });
    return unknown;
}

Strings Spank::command() const
{
    int count = 0;
    char** words = nullptr;
    Strings command;
    if (spank_get_item(handle_, S_JOB_ARGV, &count, &words) == ESPANK_SUCCESS)
        for (int index = 0; index < count && words && words[index]; ++index)
            command.emplace_back(words[index]);
    return command;
}

std::string Spank::step() const
{
    // SLURM_BATCH_SCRIPT and its kin, which are part of the protocol.
    switch (const auto id = item<std::uint32_t>(S_JOB_STEPID)) {
    case 0xfffffffb:
        return "batch";
    case 0xfffffffc:
        return "extern";
    case 0xfffffffa:
        return "interactive";
    default:
        return std::to_string(id);
    }
}

Environment Spank::environment() const
{
    return make_environment(item<char**>(S_JOB_ENV));
}

bool Spank::has_variable(const std::string& name, std::string_view value) const
{
    char held[kibibyte];
    return spank_getenv(handle_, name.c_str(), held, sizeof held) == ESPANK_SUCCESS && held == value;
}

void Spank::change_environment(const EnvironmentChange& change) const
{
    for (const std::string& name : change.unset)
        spank_unsetenv(handle_, name.c_str());
    // Looking costs far less than setting, for which Slurm clears 256 KiB.
    for (const auto& [name, value] : change.set)
        if (!has_variable(name, value))
            spank_setenv(handle_, name.c_str(), value.c_str(), 1);
}

std::string cluster_name(const Environment& environment)
{
    const std::string named = lookup(environment, "SLURM_CLUSTER_NAME");
    const bool use_own = named.empty() && &slurm_conf != nullptr && slurm_conf.cluster_name;
    return clip(use_own ? slurm_conf.cluster_name : named, 64);
}

bool task_hooks_may_be_contained()
{
#ifdef CONF_FLAG_CONTAIN_SPANK
    return &slurm_conf == nullptr || (slurm_conf.conf_flags & CONF_FLAG_CONTAIN_SPANK) != 0;
#else
    return false;
#endif
}

void say(const std::string& message)
{
    static_cast<void>(write_all(STDERR_FILENO, format("swhy: {}\n", printable(message))));
}

} // namespace swhy::plugin
