#include "net/spec.h"

#include "base/format.h"
#include "net/interfaces.h"

#include <algorithm>
#include <cctype>
#include <fnmatch.h>

namespace swhy::net {
namespace {

using Form = SpecItem::Form;

constexpr std::size_t longest_spec = 1024;
constexpr std::size_t longest_name = 15;
constexpr std::size_t most_items = 64;

std::string quoted(std::string_view text)
{
    return format("\"{}\"", printable(clip(text, 60)));
}

Result<SpecItem> parse_name(std::string_view text)
{
    const auto allowed = [](unsigned char c) {
        return std::isalnum(c) || contains("_.-+*?[]!^", std::string(1, c));
    };
    if (text.starts_with('^') || text.starts_with('!'))
        return Error{format("{} excludes an interface; name the one to use", quoted(text))};
    if (!std::all_of(text.begin(), text.end(), allowed))
        return Error{
            format("{} is not a name, glob, CIDR, alias, route:ADDRESS, auto or none", quoted(text))};
    if (text.find_first_not_of("0123456789.*") == text.npos && contains(text, "."))
        return Error{format("{} is not a network; write one as in 198.51.100.0/24", quoted(text))};
    if (std::count(text.begin(), text.end(), '[') != std::count(text.begin(), text.end(), ']'))
        return Error{format("{} has a bracket without its partner", quoted(text))};
    if (text.find_first_of("*?[") != text.npos)
        return SpecItem{Form::glob, std::string(text)};
    if (text.size() > longest_name)
        return Error{format("{} is no alias of this site, and an interface's name has at most {} characters",
                            quoted(text), longest_name)};
    return SpecItem{Form::name, std::string(text)};
}

Result<SpecItem> parse_item(std::string_view text)
{
    if (text.empty())
        return Error{"the list has an empty item"};
    if (text == "auto" || text == "none")
        return SpecItem{text == "auto" ? Form::automatic : Form::none, std::string(text)};
    if (text.starts_with("route:")) {
        const auto address = parse_address(after(text, "route:"));
        if (!address)
            return Error{format("{} needs a numeric address, as in route:198.51.100.10", quoted(text))};
        return SpecItem{Form::route, std::string(text), {*address, address->bits()}};
    }
    if (const auto address = parse_address(text))
        return Error{format("{} is one address; give its network, as in {}, or route:{}", quoted(text),
                            Cidr{*address, address->v6 ? 64U : 24U}.network(), text)};
    if (!contains(text, "/"))
        return parse_name(text);
    if (const auto cidr = parse_cidr(text))
        return SpecItem{Form::network, std::string(text), *cidr};
    if (const auto address = parse_address(text.substr(0, text.find('/'))))
        return Error{format("{} needs a prefix length from 0 to {}", quoted(text), address->bits())};
    return Error{format("{} is not a network; write one as in 198.51.100.0/24", quoted(text))};
}

// Within its own value, an alias's name is an interface's: ib0 = "ib0,ibs1".
Status add_items(std::string_view text, const Config& config, const Strings& open_aliases, Spec& spec)
{
    if (trim(text).empty())
        return Error{"it is empty; give a name, glob, CIDR, alias, route:ADDRESS, auto or none"};
    for (const std::string_view part : split(text, ',')) {
        const auto alias = config.netif.aliases.find(trim(part));
        if (spec.size() >= most_items)
            return Error{format("it has more than {} items", most_items)};
        if (alias != config.netif.aliases.end() && !contains(open_aliases, alias->first)) {
            Strings nested = open_aliases;
            nested.push_back(alias->first);
            if (const auto added = add_items(alias->second, config, nested, spec); !added)
                return Error{
                    format("the site's alias {} is broken: {}", quoted(alias->first), added.error().message)};
            continue;
        }
        auto item = parse_item(trim(part));
        if (!item)
            return item.error();
        spec.push_back(std::move(*item));
    }
    return Done{};
}

// Returns whether the search is over.
bool take(const Interface& interface, const std::optional<Cidr>& address, Selection& selection)
{
    if (interface.up && address) {
        selection.interface = &interface;
        selection.address = *address;
    }
    else if (!interface.master.empty() && !address)
        selection.obstacles.push_back(
            format("{} is part of {}, so name that", interface.name, interface.master));
    else
        selection.obstacles.push_back(interface.name + (interface.up ? " has no address" : " is down"));
    return selection.interface != nullptr;
}

std::optional<Cidr> first_address(const Interface& interface,
                                  const std::optional<Cidr>& within = std::nullopt)
{
    for (const Cidr& own : addresses_of(interface))
        if (!within || within->contains(own.address))
            return own;
    return std::nullopt;
}

// Loopback and container devices match a pattern only if nothing else does.
std::vector<const Interface*> by_preference(const std::vector<Interface>& interfaces)
{
    std::vector<const Interface*> ordered;
    for (const bool local : {false, true})
        for (const Interface& interface : interfaces)
            if ((is_loopback(interface) || is_container_device(interface)) == local)
                ordered.push_back(&interface);
    return ordered;
}

bool select_network(const Cidr& network, const std::vector<Interface>& interfaces, Selection& selection)
{
    for (const Interface* interface : by_preference(interfaces))
        if (const auto address = first_address(*interface, network);
            address && take(*interface, address, selection))
            return true;
    return false;
}

bool select_route(const SpecItem& item, const std::vector<Interface>& interfaces, Selection& selection)
{
    // The route to one of the host's own addresses uses lo, which is not what was meant.
    if (find_holder(interfaces, item.cidr.address))
        return select_network(item.cidr, interfaces, selection);
    const auto route = route_to(item.cidr.address);
    const Interface* interface = route ? find_interface(interfaces, route->interface) : nullptr;
    if (!interface) {
        selection.obstacles.push_back("there is no route to " + item.cidr.address.text());
        return false;
    }
    const auto source =
        route->source ? first_address(*interface, Cidr{*route->source, route->source->bits()}) : std::nullopt;
    return take(*interface, source ? source : first_address(*interface), selection);
}

bool select_item(const SpecItem& item, const std::vector<Interface>& interfaces, std::string_view automatic,
                 Selection& selection)
{
    switch (item.form) {
    case Form::none:
        return true;
    case Form::network:
        return select_network(item.cidr, interfaces, selection);
    case Form::route:
        return select_route(item, interfaces, selection);
    case Form::automatic: {
        const auto network = parse_cidr(automatic);
        return network && select_network(*network, interfaces, selection);
    }
    case Form::name:
    case Form::glob:
        for (const Interface* interface : by_preference(interfaces))
            if (fnmatch(item.text.c_str(), interface->name.c_str(), 0) == 0 &&
                take(*interface, first_address(*interface), selection))
                return true;
    }
    return false;
}

} // namespace

Result<Spec> parse_spec(std::string_view text, const Config& config)
{
    if (text.size() > longest_spec)
        return Error{format("it is longer than {} characters", longest_spec)};
    Spec spec;
    if (const auto added = add_items(text, config, {}, spec); !added)
        return added.error();
    return spec;
}

std::optional<std::string> alias_meant(std::string_view text, const Config& config)
{
    Strings aliases;
    for (const auto& entry : config.netif.aliases)
        aliases.push_back(entry.first);
    return contains(aliases, text) ? std::nullopt : closest(text, aliases);
}

bool uses_auto(const Spec& spec)
{
    return std::any_of(spec.begin(), spec.end(),
                       [](const SpecItem& item) { return item.form == Form::automatic; });
}

Selection select_interface(const Spec& spec, const std::vector<Interface>& interfaces,
                           std::string_view automatic)
{
    Selection selection;
    for (const SpecItem& item : spec)
        if (select_item(item, interfaces, automatic, selection)) {
            selection.item = &item;
            break;
        }
    return selection;
}

} // namespace swhy::net
