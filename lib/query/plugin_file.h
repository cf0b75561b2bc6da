// How the plugin is installed, read from files without loading it.
#pragma once

#include "base/text.h"

namespace swhy::query {

struct PluginLine {
    std::string place; // "FILE:LINE"
    bool required = false;
    std::string path;
    std::string conf; // Its conf= argument.
};

// Every line that loads swhy, in plugstack.conf and in what that includes.
std::vector<PluginLine> find_plugin_lines(const std::string& plugstack);
// The Slurm release that the plugin was built for, such as "22.05".
std::optional<std::string> built_for(const std::string& plugin);

} // namespace swhy::query
