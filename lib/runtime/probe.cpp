#include "runtime/probe.h"

#include "base/file.h"
#include "base/format.h"
#include "runtime/shim.h"
#include "runtime/version.h"

#include <glob.h>
#include <gnu/libc-version.h>

namespace swhy::runtime {
namespace {

constexpr Bytes header_limit = 64 * kibibyte;
constexpr Bytes library_limit = 8 * mebibyte;

// Of libnccl.so.2.18.3 or python3.11. The 3 of python3 is too little to go by.
std::string version_in_name(std::string_view path)
{
    const std::string_view name = base_name(path);
    if (contains(name, ".so."))
        return std::string(leading_version(after(name, ".so.")));
    const std::string_view version =
        leading_version(name.substr(std::min(name.find_first_of("0123456789"), name.size())));
    return contains(version, ".") ? std::string(version) : std::string();
}

std::string version_after(std::string_view text, const Strings& markers)
{
    Strings parts;
    for (const std::string& marker : markers) {
        std::string_view part;
        for (std::size_t at = text.find(marker); part.empty() && at != std::string_view::npos;
             at = text.find(marker, at + 1)) {
            const std::string_view rest = text.substr(at + marker.size(), 80);
            part = leading_version(rest.substr(std::min(rest.find_first_not_of(" \t\"'"), rest.size())));
        }
        if (part.empty())
            return {};
        parts.emplace_back(part);
    }
    return join(parts, ".");
}

Strings files_of(const VersionSource& source, const std::string& real_path, bool is_library)
{
    if (source.file.starts_with('/'))
        return find_files("", source.file);
    if (real_path.empty())
        return {};
    // Programs are probed on the launch path, where there is no time to search a whole binary.
    if (source.file.empty())
        return is_library || source.after.empty() ? Strings{real_path} : Strings{};
    std::string pattern = source.file;
    constexpr std::string_view placeholder = "{version}";
    if (const std::size_t at = pattern.find(placeholder); at != std::string::npos) {
        const std::string version = version_in_name(real_path);
        if (version.empty())
            return {};
        pattern.replace(at, placeholder.size(), version);
    }
    return find_files(dir_name(real_path), pattern);
}

void read_version(const Runtime& row, RuntimeVersion& found, bool is_library)
{
    for (const VersionSource& source : row.versions) {
        for (const std::string& file : files_of(source, found.real_path, is_library)) {
            const Bytes limit = source.file.empty() ? library_limit : header_limit;
            const std::string version =
                source.after.empty() ? version_in_name(file)
                                     : version_after(read_head(file, limit).value_or(""), source.after);
            if (version.size() > found.version.size()) {
                found.version = version;
                found.source = real_path(file);
            }
        }
        if (!found.version.empty())
            return;
    }
}

RuntimeVersion unread(const Runtime& row, const std::string& path, const std::string& real_path)
{
    return {.name = row.name, .path = path, .real_path = real_path, .agreement = row.agreement};
}

} // namespace

Strings find_files(std::string_view folder, std::string_view pattern)
{
    std::string whole;
    if (!pattern.starts_with('/')) {
        for (const char letter : folder)
            whole.append(contains("\\*?[", {&letter, 1}) ? "\\" : "").push_back(letter);
        whole += '/';
    }
    whole += pattern;
    glob_t matches{};
    Strings files;
    if (glob(whole.c_str(), 0, nullptr, &matches) == 0)
        files.assign(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    globfree(&matches);
    return files;
}

std::string fingerprint(std::string_view text)
{
    std::uint64_t hash = 0xcbf29ce484222325; // FNV-1a
    for (const char byte : text)
        hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
    return format("{:016x}", hash);
}

std::optional<RuntimeVersion> Probe::program(const std::string& path)
{
    const std::string real = real_path(path);
    if (real.empty())
        return std::nullopt;
    // The real name decides: Debian's mpirun may be either MPI. Under another name, it is a launcher.
    const Runtime* own_row = runtimes_.for_program(real);
    const Runtime* row = own_row ? own_row : runtimes_.for_program(path);
    if (!row)
        return std::nullopt;
    RuntimeVersion found = unread(*row, path, real);
    if (own_row && (row->scripted || read_head(real, 2).value_or("") != "#!"))
        read_version(*row, found, false);
    if (found.version.empty() && !row->ask.empty() && patience_ > 0) {
        const Deadline deadline(patience_);
        found.version = ask_shim(*row, path, environment_, patience_);
        patience_ = deadline.left();
    }
    return found;
}

std::optional<RuntimeVersion> Probe::library(const std::string& path) const
{
    const std::string real = real_path(path);
    const Runtime* row = real.empty() ? nullptr : runtimes_.for_library(real);
    if (!row)
        return std::nullopt;
    RuntimeVersion found = unread(*row, path, real);
    read_version(*row, found, true);
    return found.version.empty() ? std::nullopt : std::optional(found);
}

std::optional<RuntimeVersion> Probe::installed(const Runtime& row)
{
    if (row.name == "glibc")
        return RuntimeVersion{.name = row.name, .version = gnu_get_libc_version(), .path = "libc.so.6"};
    // The steps of a job with --export=NONE have no PATH, and a shell then goes by its own.
    const std::string programs =
        environment_.contains("PATH") ? lookup(environment_, "PATH") : "/usr/local/bin:/usr/bin:/bin";
    for (const std::string& name : row.on_path)
        if (const std::string path = find_program(name, programs); !path.empty())
            if (auto found = program(path); found && found->name == row.name)
                return found;

    const std::string search_path = lookup(environment_, "LD_LIBRARY_PATH");
    Strings folders;
    for (const std::string_view folder : split(search_path, ':'))
        folders.emplace_back(folder.empty() ? "." : folder);
    for (const char* pattern : {"/usr/lib/*-linux-gnu*", "/usr/lib64", "/usr/lib", "/usr/local/cuda/lib64"})
        for (std::string& folder : find_files("", pattern))
            folders.push_back(std::move(folder));
    for (const std::string& folder : folders)
        for (const std::string& pattern : row.libraries)
            for (const std::string& path : find_files(folder, pattern))
                if (auto found = library(path))
                    return found;

    RuntimeVersion found = unread(row, "", "");
    read_version(row, found, true);
    found.path = found.source;
    return found.version.empty() ? std::nullopt : std::optional(found);
}

void Probe::check_needs(RuntimeVersion& runtime, const std::vector<RuntimeVersion>& in_use) const
{
    const Runtime* row = runtimes_.named(runtime.name);
    const Runtime* needed_row = row ? runtimes_.named(row->needs) : nullptr;
    if (!needed_row)
        return;
    const std::string least = lookup(row->needs_at_least, significant(runtime.version, Agreement::major));
    RuntimeVersion needed = unread(*needed_row, "", "");
    for (const RuntimeVersion& other : in_use)
        if (other.name == needed.name)
            needed = other;
    if (needed.version.empty())
        read_version(*needed_row, needed, true);
    runtime.unmet.clear();
    // With none at all, this is a node without GPUs, where many programs map CUDA and never call it.
    if (compare_versions(needed.version, least) < 0)
        runtime.unmet = format("{} {} ({}) needs {} {} or later, but the node has {}.", runtime.name,
                               runtime.version, runtime.path, needed.name, least, needed.version);
}

} // namespace swhy::runtime
