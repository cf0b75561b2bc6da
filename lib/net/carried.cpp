#include "net/carried.h"

#include "base/file.h"
#include "base/format.h"
#include "net/pin.h"
#include "net/ranking.h"
#include "net/spec.h"

#include <algorithm>

namespace swhy::net {
namespace {

bool spec_uses_auto(const std::string& text, const Config& config)
{
    if (text.empty())
        return false;
    const auto spec = parse_spec(text, config);
    return spec && uses_auto(*spec);
}

// The partition is not known until the controller has the job.
bool site_uses_auto(const Config& config)
{
    return spec_uses_auto(config.netif.fallback, config) ||
           std::any_of(config.partitions.begin(), config.partitions.end(), [&](const auto& entry) {
               return spec_uses_auto(entry.second.netif.value_or(""), config);
           });
}

} // namespace

Status check_spec(std::string_view spec, const Config& config)
{
    if (const auto parsed = parse_spec(spec, config); !parsed)
        return parsed.error();
    return Done{};
}

StringMap prepare_submission(const std::optional<std::string>& option, const Environment& environment,
                             const Config& config, const ListInterfaces& here, bool new_job,
                             const std::string& root)
{
    StringMap changes;
    if (new_job)
        for (const char* name : {carried::spec, carried::source, carried::seen, carried::automatic,
                                 carried::why, carried::first_node})
            if (environment.contains(name))
                changes[name] = "";

    const std::string variable = lookup(environment, "SWHY_NETIF");
    std::string spec = new_job ? "" : lookup(environment, carried::spec);
    if (option || (!variable.empty() && (new_job || variable != lookup(environment, carried::seen)))) {
        changes[carried::spec] = spec = option.value_or(variable);
        changes[carried::source] = option ? "option" : "variable";
        changes[carried::seen] = variable;
    }

    const bool resolved = !new_job && !lookup(environment, carried::automatic).empty();
    if (!resolved && (spec.empty() ? site_uses_auto(config) : spec_uses_auto(spec, config)))
        if (const Ranking ranking = rank_interfaces(here(), config, root); !ranking.network.empty()) {
            changes[carried::automatic] = ranking.network;
            changes[carried::why] = format("on {}, {}", host_name(), ranking.why);
        }
    return changes;
}

Pinning request_in(const Environment& environment, const Config& config, std::string_view partition)
{
    const std::string spec = lookup(environment, carried::spec);
    if (!spec.empty() && lookup(environment, carried::source) == "option")
        return {.spec = spec, .source = "option"};
    // --export=SWHY_NETIF=... reaches a node without having been seen at submission.
    const std::string variable = lookup(environment, "SWHY_NETIF");
    if (!spec.empty() || !variable.empty())
        return {.spec = variable.empty() ? spec : variable, .source = "variable"};
    return {.spec = config.netif_in(partition), .source = "site"};
}

std::string request_label(const Pinning& request)
{
    const std::string spec = printable(clip(request.spec, 120));
    if (request.source == "site")
        return format("the site's default, netif = \"{}\"", spec);
    return (request.source == "option" ? "--netif=" : "SWHY_NETIF=") + spec;
}

} // namespace swhy::net
