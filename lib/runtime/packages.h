// The R and Python packages behind mapped libraries and console scripts.
#pragma once

#include "record/runtime.h"

namespace swhy::runtime {

// The folder of the package that a library belongs to, by its path alone; empty if there is none.
std::string_view package_folder(std::string_view library);
// Nothing for R's base packages, which are part of R.
std::optional<Package> package_of(std::string_view library);
// The package that installed this Python script, as a runtime whose hosts must agree exactly.
std::optional<RuntimeVersion> console_script(const std::string& path);

} // namespace swhy::runtime
