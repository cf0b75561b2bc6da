// What the build puts into every program: paths, and two tables of etc/ as TOML text.
#pragma once

namespace swhy::built_in {

extern const char* const version;
extern const char* const config_file;
extern const char* const helper_folder;

extern const char* const runtimes;
extern const char* const signatures;

} // namespace swhy::built_in
