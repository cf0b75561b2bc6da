// The table of runtimes: etc/runtimes.toml, after the site's own rows.
#pragma once

#include "config/config.h"
#include "record/runtime.h"

namespace swhy::runtime {

struct VersionSource {
    std::string file; // A glob, from the folder of the program or library; empty for that file itself.
    Strings after;    // Each precedes one part of the version. With none, the file's name ends in it.
};

struct Runtime {
    std::string name;
    Strings programs; // Globs for file names, like the next.
    Strings libraries;
    Strings on_path;       // The programs to look up on the submit host; by default, the first.
    bool scripted = false; // Its own launcher is a script, so a script need not be a shim.
    std::vector<VersionSource> versions;
    Strings ask;       // The arguments that make a shim print its version.
    Strings chosen_by; // What a shim's answer depends on: $VARIABLE, ~/FILE, or a FILE here or above.
    Agreement agreement = Agreement::exact;
    std::string needs;
    StringMap needs_at_least; // By this runtime's major version.
};

void describe(Fields& field, VersionSource& source);
void describe(Fields& field, Runtime& runtime);

// The end of a sentence on a row that names a runtime wrongly.
std::string no_such_runtime(std::string_view name, const Strings& known);

// Parses the table when a question first needs it. The configuration must outlive it.
class Runtimes {
public:
    explicit Runtimes(const Config& config) : config_(config) {}

    const std::vector<Runtime>& rows() const { return table().rows; }
    const Strings& problems() const { return table().problems; }

    // Each is null if there is none. They go by name alone, and open no file.
    const Runtime* named(std::string_view name) const;
    const Runtime* for_program(std::string_view path) const;
    const Runtime* for_library(std::string_view path) const;
    bool is_site_library(std::string_view path) const;

private:
    const Table<Runtime>& table() const;

    const Config& config_;
    mutable std::optional<Table<Runtime>> table_;
};

} // namespace swhy::runtime
