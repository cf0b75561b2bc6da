#include "runtime/packages.h"

#include "base/file.h"
#include "base/format.h"
#include "runtime/probe.h"

#include <algorithm>

namespace swhy::runtime {
namespace {

constexpr Seconds search_patience = 0.1;

std::string_view python_folder(std::string_view library)
{
    for (const std::string_view site : {"/site-packages/", "/dist-packages/"})
        if (const std::size_t at = library.rfind(site); at != std::string_view::npos) {
            std::size_t end = library.find('/', at + site.size());
            // NVIDIA's wheels share one top folder.
            if (library.substr(0, end).ends_with("/nvidia") && end != std::string_view::npos)
                end = library.find('/', end + 1);
            return library.substr(0, end);
        }
    return {};
}

// R loads LIBRARY/PACKAGE/libs/PACKAGE.so, where data.table's is data_table.so.
std::string_view r_folder(std::string_view library)
{
    const std::string_view libs = dir_name(library);
    return library.ends_with(".so") && base_name(libs) == "libs" ? dir_name(libs) : std::string_view();
}

std::string normalized(std::string_view name)
{
    std::string plain = lower(name);
    std::replace_if(
        plain.begin(), plain.end(), [](char c) { return c == '-' || c == '.'; }, '_');
    return plain;
}

// From NAME-VERSION.dist-info or NAME-VERSION-py3.11.egg-info.
std::optional<Package> distribution(std::string_view entry)
{
    if (!entry.ends_with(".dist-info") && !entry.ends_with(".egg-info"))
        return std::nullopt;
    const auto parts = split(entry.substr(0, entry.rfind('.')), '-');
    if (parts.size() < 2)
        return std::nullopt;
    return Package{"python", std::string(parts[0]), std::string(parts[1])};
}

// The distribution called `name`, or else the one whose `listing` has a line that begins with `line`.
std::optional<Package> find_distribution(std::string_view site, std::string_view name,
                                         std::string_view listing, const std::string& line)
{
    const Strings entries = list_folder(std::string(site)).value_or({});
    for (const std::string& entry : entries)
        if (auto package = distribution(entry); package && normalized(package->name) == normalized(name))
            return package;
    const Deadline deadline(search_patience);
    for (const std::string& entry : entries)
        if (auto package = distribution(entry); package && !deadline.passed()) {
            const auto text = read_head(format("{}/{}/{}", site, entry, listing), 256 * kibibyte);
            if (text && (text->starts_with(line) || contains(*text, "\n" + line)))
                return package;
        }
    return std::nullopt;
}

} // namespace

std::string_view package_folder(std::string_view library)
{
    if (!contains(base_name(library), ".so"))
        return {};
    const std::string_view folder = python_folder(library);
    return folder.empty() ? r_folder(library) : folder;
}

std::optional<Package> package_of(std::string_view library)
{
    std::optional<Package> package;
    if (const std::string_view folder = python_folder(library); !folder.empty()) {
        const std::string_view inside = folder.substr(folder.rfind("-packages/") + 10);
        const std::string_view site = folder.substr(0, folder.size() - inside.size() - 1);
        package = find_distribution(site, inside.substr(0, inside.find('.')), "RECORD",
                                    format("{}{}", inside, folder == library ? "," : "/"));
    }
    else if (const std::string_view home = r_folder(library); !home.empty()) {
        const std::string text = "\n" + read_head(format("{}/DESCRIPTION", home), 64 * kibibyte).value_or("");
        const std::string version(trim(after(text, "\nVersion:")));
        if (!version.empty() && trim(after(text, "\nPriority:")) != "base")
            package = Package{"R", std::string(base_name(home)), clip(version, 64)};
    }
    if (package)
        package->path = package_folder(library);
    return package;
}

std::optional<RuntimeVersion> console_script(const std::string& path)
{
    const std::string real = real_path(path);
    if (base_name(dir_name(real)) != "bin")
        return std::nullopt;
    // Installers generate a few lines that import one function and exit with what it returns.
    const std::string text = read_file(real, 2 * kibibyte).value_or("");
    const std::string_view module = after(text, "\nfrom ", ". ");
    if (module.empty() || !contains(text, "sys.exit("))
        return std::nullopt;
    for (const std::string& site : find_files(dir_name(dir_name(real)), "lib*/python*/*-packages"))
        if (auto package =
                find_distribution(site, module, "entry_points.txt", format("{} =", base_name(real))))
            return RuntimeVersion{.name = package->name,
                                  .version = package->version,
                                  .path = path,
                                  .real_path = real,
                                  .source = real};
    return std::nullopt;
}

} // namespace swhy::runtime
