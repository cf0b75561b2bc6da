// Which runtime a file is, and its version: from the files beside it, or else by asking it.
#pragma once

#include "runtime/table.h"

namespace swhy::runtime {

// The files that match `pattern`, which is taken from `folder` unless it is absolute.
Strings find_files(std::string_view folder, std::string_view pattern);
// Short, and the same on every host.
std::string fingerprint(std::string_view text);

class Probe {
public:
    // Shims get `patience` in all; with none, nothing is ever run.
    Probe(const Runtimes& runtimes, const Environment& environment, Seconds patience = 0)
        : runtimes_(runtimes), environment_(environment), patience_(patience)
    {
    }

    // Nothing if it is no runtime. The version is empty where it could not be had.
    std::optional<RuntimeVersion> program(const std::string& path);
    std::optional<RuntimeVersion> library(const std::string& path) const;
    // The one that this host offers, on PATH or in the usual folders of libraries.
    std::optional<RuntimeVersion> installed(const Runtime& row);
    // Sets `unmet` where the runtime needs a later release of another, as CUDA does of the driver.
    void check_needs(RuntimeVersion& runtime, const std::vector<RuntimeVersion>& in_use) const;

private:
    const Runtimes& runtimes_;
    const Environment& environment_;
    Seconds patience_;
};

} // namespace swhy::runtime
