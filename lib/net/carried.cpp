#include "net/carried.h"

#include "base/file.h"
#include "base/format.h"
#include "config/request.h"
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

Request carried_request(const Environment& environment)
{
    const std::string spec = lookup(environment, carried::spec);
    if (spec.empty())
        return {};
    const auto source = parse_enum<Request::Source>(lookup(environment, carried::source));
    return {spec, source.value_or(Request::Source::variable), lookup(environment, carried::seen)};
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

    Request request = new_job ? Request{} : carried_request(environment);
    const Request inherited = request;
    request.renew(option, lookup(environment, "SWHY_NETIF"));
    const std::string& spec = request.value;
    if (request != inherited) {
        changes[carried::spec] = spec;
        changes[carried::source] = name_of(request.source);
        changes[carried::seen] = request.variable;
    }

    const bool resolved = !new_job && !lookup(environment, carried::automatic).empty();
    if (!resolved && (spec.empty() ? site_uses_auto(config) : spec_uses_auto(spec, config)))
        if (const Ranking ranking = rank_interfaces(here(), config, root); !ranking.network.empty()) {
            changes[carried::automatic] = ranking.network;
            changes[carried::why] = format("on {}, {}", host_name(), ranking.why);
        }
    return changes;
}

Received receive_request(const Environment& environment, const Config& config, std::string_view partition)
{
    Request request = carried_request(environment);
    Received received;
    if (request.receive(lookup(environment, "SWHY_NETIF")))
        received.for_steps[carried::seen] = request.variable;
    if (request.value.empty())
        received.request = {.spec = config.netif_in(partition), .source = "site"};
    else
        received.request = {.spec = request.value,
                            .source = request.source == Request::Source::variable ? "variable" : "option"};
    return received;
}

std::string request_label(const Pinning& request)
{
    const std::string spec = printable(clip(request.spec, 120));
    if (request.source == "site")
        return format("the site's default, netif = \"{}\"", spec);
    return (request.source == "option" ? "--netif=" : "SWHY_NETIF=") + spec;
}

} // namespace swhy::net
