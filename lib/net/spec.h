// The SPEC of --netif, and what it selects on one host.
#pragma once

#include "config/config.h"
#include "net/address.h"

namespace swhy::net {

struct SpecItem {
    enum class Form { name, glob, network, route, automatic, none } form = Form::name;
    std::string text;
    Cidr cidr; // Of a network; of a route, the address alone counts.
};

// Tried in order. Aliases are already expanded.
using Spec = std::vector<SpecItem>;

Result<Spec> parse_spec(std::string_view text, const Config& config);
bool uses_auto(const Spec& spec);
// The site's alias that `text` looks like a slip for.
std::optional<std::string> alias_meant(std::string_view text, const Config& config);

struct Selection {
    const Interface* interface = nullptr; // Null where nothing matched, or `none` did.
    Cidr address;
    const SpecItem* item = nullptr; // What matched.
    Strings obstacles;              // Why near matches would not do: "ib0 is down".

    bool declined() const { return item && !interface; }
};

// `automatic` is the network that `auto` stands for; empty if there is none.
Selection select_interface(const Spec& spec, const std::vector<Interface>& interfaces,
                           std::string_view automatic);

} // namespace swhy::net
