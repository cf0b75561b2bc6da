// The table of the runtimes' own variables: etc/variables.toml explains each field.
#pragma once

#include "config/config.h"
#include "record/network.h"

namespace swhy::net {

enum class Condition { always, names_agree, no_rdma, direct_launch };
enum class Syntax { other, names, alternatives, prefixes, devices, address };

struct Variable {
    std::string name;
    std::string value;
    Condition when = Condition::always;
    Syntax syntax = Syntax::other;
    std::string opposite;
    Strings conflicts;
    Strings files;
    bool invert = false;
};

// One row for each name: a site's replaces the built-in one.
Table<Variable> load_variables(const Config& config);
// By one entry of [netif] variables.
bool is_listed(const std::string& glob, const Variable& row);
// The table's, and the entries of [netif] variables that list no row.
Strings variable_problems(const Config& config);

// Empty where a placeholder has no value.
std::string fill_in(std::string_view pattern, const StringMap& values);

// Why the runtime cannot use this value on this host, such as "eth9 does not exist"; empty if it can.
std::string value_problem(Syntax syntax, std::string_view value, const std::vector<Interface>& interfaces);

EnumNames enum_names(Condition);
EnumNames enum_names(Syntax);
void describe(Fields& field, Variable& variable);

} // namespace swhy::net
