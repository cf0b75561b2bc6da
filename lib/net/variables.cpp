#include "net/variables.h"

#include "base/format.h"
#include "net/address.h"
#include "net/pin.h"

#include <algorithm>
#include <cctype>
#include <fnmatch.h>

namespace swhy::net {
namespace {

template <class Member, class Literal>
void assign(Member& member, Literal literal)
{
    if constexpr (std::is_enum_v<Member>)
        member = parse_enum<Member>(literal).value_or(Member{});
    else
        member = literal;
}

std::vector<Variable> built_in_variables()
{
    std::vector<Variable> rows;
#include "lib/net/variables.rows"
    return rows;
}

std::string row_problem(const Variable& row)
{
    const auto in_name = [](unsigned char c) { return std::isalnum(c) || c == '_'; };
    if (row.name.empty() || !std::all_of(row.name.begin(), row.name.end(), in_name))
        return "needs a name made of letters, digits and _";
    StringMap examples;
    for (const char* name : {"interface", "address", "cidr", "network", "rendezvous", "submit_address"})
        examples.emplace(name, "x");
    if (!row.value.empty() && fill_in(row.value, examples).empty())
        return "has an unknown placeholder; use {interface}, {address}, {cidr}, {network}, {rendezvous} or "
               "{submit_address}";
    return "";
}

std::string entry_problem(std::string_view entry, bool prefix, const std::vector<Interface>& interfaces)
{
    const auto network = parse_cidr(entry);
    std::string problem =
        network ? format("no interface is on {}", entry) : format("{} does not exist", entry);
    for (const Interface& interface : interfaces) {
        const auto addresses = addresses_of(interface);
        const auto inside = [&](const Cidr& own) { return network->contains(own.address); };
        const bool matches = network  ? std::any_of(addresses.begin(), addresses.end(), inside)
                             : prefix ? interface.name.starts_with(entry)
                                      : interface.name == entry;
        if (matches && interface.up && !addresses.empty())
            return "";
        if (matches)
            problem = interface.name + (interface.up ? " has no address" : " is down");
    }
    return problem;
}

// UCX also takes "all", and RDMA ports such as mlx5_0:1, which are not interfaces.
bool may_be_rdma_device(std::string_view entry)
{
    return entry == "all" || entry.find_first_of(":*") != entry.npos || entry.starts_with("mlx");
}

} // namespace

EnumNames enum_names(Condition)
{
    static constexpr std::string_view names[] = {"always", "names-agree", "no-rdma", "direct-launch"};
    return names;
}

EnumNames enum_names(Syntax)
{
    static constexpr std::string_view names[] = {"other",    "names",   "alternatives",
                                                 "prefixes", "devices", "address"};
    return names;
}

void describe(Fields& field, Variable& variable)
{
    field("name", variable.name)("value", variable.value)("when", variable.when)("syntax", variable.syntax);
    field("opposite", variable.opposite)("conflicts", variable.conflicts)("files", variable.files);
    field("invert", variable.invert);
}

Table<Variable> load_variables(const Config& config)
{
    auto table = decode_table<Variable>(config.variable_rows, config, [](const Variable& row) {
        const std::string problem = row_problem(row);
        return problem.empty() ? problem : format("[[variable]] \"{}\" {}", printable(row.name), problem);
    });
    Strings seen;
    std::erase_if(table.rows, [&](const Variable& row) {
        const bool repeated = contains(seen, row.name);
        seen.push_back(row.name);
        return repeated;
    });
    for (Variable& row : built_in_variables())
        if (!contains(seen, row.name))
            table.rows.push_back(std::move(row));
    return table;
}

bool is_listed(const std::string& glob, const Variable& row)
{
    return fnmatch(glob.c_str(), row.name.c_str(), 0) == 0;
}

Strings variable_problems(const Config& config)
{
    auto [rows, problems] = load_variables(config);
    Strings names;
    for (const Variable& row : rows)
        names.push_back(row.name);
    for (const std::string& glob : config.netif.variables) {
        if (std::any_of(rows.begin(), rows.end(), [&](const Variable& row) { return is_listed(glob, row); }))
            continue;
        const auto meant = closest(glob, names);
        problems.push_back(locate(
            config,
            {config.netif.variables_line,
             format("variables lists \"{}\", which swhy never sets; {}", printable(clip(glob, 60)),
                    meant ? format("did you mean \"{}\"?", *meant) : "add a [[variable]] row for it")}));
    }
    return problems;
}

Strings variable_names(const Config& config)
{
    Strings names{"SWHY_NETIF", "SWHY_IFACE",       "SWHY_ADDR",
                  "SWHY_CIDR",  "SWHY_SUBMIT_ADDR", "SWHY_FIRST_ADDR"};
    for (Variable& row : load_variables(config).rows) {
        names.push_back(std::move(row.name));
        if (!row.opposite.empty())
            names.push_back(std::move(row.opposite));
    }
    return names;
}

std::string fill_in(std::string_view pattern, const StringMap& values)
{
    std::string text;
    for (std::size_t open; (open = pattern.find('{')) != pattern.npos;) {
        const std::size_t close = pattern.find('}', open);
        const std::string value =
            close == pattern.npos ? "" : lookup(values, pattern.substr(open + 1, close - open - 1));
        if (value.empty())
            return "";
        text.append(pattern.substr(0, open)).append(value);
        pattern.remove_prefix(close + 1);
    }
    return text.append(pattern);
}

std::string value_problem(Syntax syntax, std::string_view value, const std::vector<Interface>& interfaces)
{
    if (syntax == Syntax::other || interfaces.empty() || value.starts_with('^'))
        return "";
    if (syntax == Syntax::address) {
        const auto address = parse_address(value);
        const bool fine = !address || address->is_loopback() || address->bytes == Address{}.bytes ||
                          find_holder(interfaces, *address);
        return fine ? "" : format("no interface has the address {}", value);
    }
    const bool exact = syntax == Syntax::prefixes && value.starts_with('=');
    Strings problems;
    bool one_works = false;
    for (std::string_view entry : split(value.substr(exact ? 1 : 0), ',')) {
        entry = trim(entry);
        if (syntax == Syntax::devices && may_be_rdma_device(entry))
            one_works = true;
        else if (!entry.empty()) {
            // What follows a colon is an address's label, or a port.
            const std::string problem =
                entry_problem(contains(entry, "/") ? entry : entry.substr(0, entry.find(':')),
                              syntax == Syntax::prefixes && !exact, interfaces);
            one_works = one_works || problem.empty();
            if (!problem.empty())
                problems.push_back(problem);
        }
    }
    return one_works && syntax != Syntax::names ? "" : printable(clip(join_and(problems), 200));
}

} // namespace swhy::net
