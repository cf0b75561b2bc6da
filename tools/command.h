// A subcommand is one file that registers itself:
//
//     const bool added = add_command({.name = "show", .arguments = "JOB", .summary = "...", .run = show});
#pragma once

#include "base/environment.h"
#include "base/value.h"
#include "swhy/swhy.h"

#include <functional>

namespace swhy::tool {

struct Call {
    swhy_context* context = nullptr;
    Strings arguments;
    Strings command;   // For `passes_through`: what came after "--".
    StringMap options; // By their long names, without dashes; a flag's value is empty.
    bool json = false;

    bool has(std::string_view option) const { return options.contains(option); }
};

struct Option {
    std::string names; // "--noheadings", or "-n,--noheadings".
    std::string value; // Its name in the help; empty for a flag.
    std::string help;
    std::string setting; // If given, the value goes to swhy_set() under this name.
    std::string sets;    // What a flag gives to its setting.
};

struct Subcommand {
    std::string name;      // Empty for swhy itself.
    std::string arguments; // For the help, such as "JOB JOB".
    std::string summary;
    std::size_t fewest = 0; // Arguments, like the next.
    std::size_t most = 0;
    std::vector<Option> options; // Every command has --json and --help besides.
    bool passes_through = false; // All but --json and --help comes as `arguments`, untouched.
    int (*run)(const Call& call) = nullptr;
};

bool add_command(Subcommand command);
const std::vector<Subcommand>& commands();

// `own`, then --user, --cluster, --journal and --no-slurm.
std::vector<Option> with_job_options(std::vector<Option> own = {});

// Takes the answer over. Prints its error, and its JSON under --json; otherwise `present` gets the JSON,
// unless that holds nothing but the error. Returns the exit code.
int finish(const Call& call, swhy_answer* answer, const std::function<void(const Value&)>& present);

// "swhy: MESSAGE" on standard error, escaped.
void complain(std::string_view message);

// For the C API: ends with NULL, and points into `strings`.
std::vector<const char*> c_strings(const Strings& strings);

} // namespace swhy::tool
