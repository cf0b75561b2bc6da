#include "runtime/loader.h"

#include "base/file.h"
#include "base/format.h"
#include "runtime/probe.h"
#include "runtime/start.h"
#include "runtime/version.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <deque>
#include <gelf.h>
#include <memory>
#include <sys/auxv.h>
#include <unistd.h>

namespace swhy::runtime {
namespace {

constexpr std::size_t most_objects = 512;
constexpr std::size_t most_entries = 4096;

struct VersionNeed {
    std::string library;
    std::string version;
};

struct Object {
    std::string path;
    Strings names; // Those that it answers to.
    const Object* loader = nullptr;
    std::uint32_t architecture = 0;
    std::string interpreter;
    Strings needed;
    std::string rpath;
    std::optional<std::string> runpath;
    bool no_default_folders = false;
    std::vector<VersionNeed> version_needs;
    Strings versions;
};

std::string string_at(Elf* elf, const GElf_Shdr& header, std::size_t offset)
{
    const char* text = elf_strptr(elf, header.sh_link, offset);
    return text ? text : "";
}

void read_dynamic(Elf* elf, const GElf_Shdr& header, Elf_Data* data, Object& object)
{
    GElf_Dyn entry;
    for (int index = 0; index < int{most_entries} && gelf_getdyn(data, index, &entry); ++index)
        if (entry.d_tag == DT_NEEDED)
            object.needed.push_back(string_at(elf, header, entry.d_un.d_val));
        else if (entry.d_tag == DT_SONAME)
            object.names.push_back(string_at(elf, header, entry.d_un.d_val));
        else if (entry.d_tag == DT_RPATH)
            object.rpath = string_at(elf, header, entry.d_un.d_val);
        else if (entry.d_tag == DT_RUNPATH)
            object.runpath = string_at(elf, header, entry.d_un.d_val);
        else if (entry.d_tag == DT_FLAGS_1)
            object.no_default_folders = (entry.d_un.d_val & DF_1_NODEFLIB) != 0;
}

// Both lists are chained by offsets, and a damaged file may chain them in a ring.
void read_version_needs(Elf* elf, const GElf_Shdr& header, Elf_Data* data, Object& object)
{
    std::size_t budget = most_entries;
    GElf_Verneed need;
    for (std::uint32_t at = 0; budget > 0 && gelf_getverneed(data, at, &need); at += need.vn_next) {
        GElf_Vernaux item;
        for (std::uint32_t item_at = at + need.vn_aux; --budget > 0 && gelf_getvernaux(data, item_at, &item);
             item_at += item.vna_next) {
            if (!(item.vna_flags & VER_FLG_WEAK))
                object.version_needs.push_back(
                    {string_at(elf, header, need.vn_file), string_at(elf, header, item.vna_name)});
            if (item.vna_next == 0)
                break;
        }
        if (need.vn_next == 0)
            break;
    }
}

void read_versions(Elf* elf, const GElf_Shdr& header, Elf_Data* data, Object& object)
{
    std::size_t budget = most_entries;
    GElf_Verdef definition;
    for (std::uint32_t at = 0; --budget > 0 && gelf_getverdef(data, at, &definition);
         at += definition.vd_next) {
        if (GElf_Verdaux item; gelf_getverdaux(data, at + definition.vd_aux, &item))
            object.versions.push_back(string_at(elf, header, item.vda_name));
        if (definition.vd_next == 0)
            break;
    }
}

// Nothing if it cannot be opened. A file that is no ELF has architecture 0.
std::optional<Object> read_object(const std::string& path)
{
    const auto fd = open_regular(path);
    if (!fd)
        return std::nullopt;
    Object object{.path = path, .architecture = architecture(read_some(fd->get(), 64).value_or(""))};
    elf_version(EV_CURRENT);
    const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(fd->get(), ELF_C_READ, nullptr), elf_end);
    if (!elf || object.architecture == 0)
        return object;
    GElf_Phdr segment;
    for (int index = 0; gelf_getphdr(elf.get(), index, &segment); ++index)
        if (char name[512] = {};
            segment.p_type == PT_INTERP && pread(fd->get(), name, sizeof name - 1, segment.p_offset) > 0)
            object.interpreter = name;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            continue;
        const auto read = header.sh_type == SHT_DYNAMIC       ? read_dynamic
                          : header.sh_type == SHT_GNU_verneed ? read_version_needs
                          : header.sh_type == SHT_GNU_verdef  ? read_versions
                                                              : nullptr;
        if (Elf_Data* data = read ? elf_getdata(section, nullptr) : nullptr)
            read(elf.get(), header, data, object);
    }
    return object;
}

// What ldconfig wrote for `name`. The table may follow one in the format of before glibc 2.32.
Strings cached_paths(std::string_view cache, std::string_view name)
{
    constexpr std::size_t count_at = 20;
    constexpr std::size_t header_size = 48;
    constexpr std::size_t entry_size = 24;
    cache.remove_prefix(std::min(cache.find("glibc-ld.so.cache1.1"), cache.size()));
    const auto number = [&](std::size_t at) {
        std::uint32_t value = 0;
        std::memcpy(&value, cache.data() + at, sizeof value);
        return value;
    };
    const auto text = [&](std::size_t at) {
        const std::string_view rest = cache.substr(std::min<std::size_t>(number(at), cache.size()));
        return rest.substr(0, rest.find('\0'));
    };
    Strings paths;
    if (cache.size() < header_size)
        return paths;
    const std::size_t count =
        std::min<std::size_t>(number(count_at), (cache.size() - header_size) / entry_size);
    for (std::size_t at = header_size; at < header_size + count * entry_size; at += entry_size)
        if (text(at + 4) == name)
            paths.emplace_back(text(at + 8));
    return paths;
}

// The newest of the same family as `wanted`: GLIBC_2.36 for GLIBC_2.38.
std::string newest_like(const std::string& wanted, const Strings& versions)
{
    const std::string family = wanted.substr(0, wanted.rfind('_') + 1);
    std::string newest;
    for (const std::string& version : versions) {
        const std::string number = version.starts_with(family) ? version.substr(family.size()) : "";
        if (!leading_version(number).empty() && compare_versions(number, newest) >= 0)
            newest = number;
    }
    return newest.empty() ? newest : family + newest;
}

class Loader {
public:
    Loader(const Environment& environment, const std::string& work_dir)
        : library_path_(lookup(environment, "LD_LIBRARY_PATH")), preload_(lookup(environment, "LD_PRELOAD")),
          work_dir_(work_dir)
    {
        std::replace(library_path_.begin(), library_path_.end(), ';', ':');
        std::replace(preload_.begin(), preload_.end(), ':', ' ');
    }

    Linkage load(const std::string& path)
    {
        // $ORIGIN of a program is the folder that it really is in.
        auto program = read_object(real_path(path));
        if (!program)
            return {};
        Linkage linkage{.needed = program->needed};
        objects_.push_back(std::move(*program));
        linkage.obstacle = load_all();
        for (const Object& object : objects_)
            if (object.loader)
                linkage.libraries.push_back(object.path);
        if (linkage.obstacle)
            linkage.obstacle->program = path;
        return linkage;
    }

private:
    std::optional<Obstacle> load_all()
    {
        const Object& program = objects_.front();
        if (const std::string& wanted = program.interpreter; !wanted.empty()) {
            if (!exists(wanted))
                return Obstacle{.subject = wanted,
                                .absent = true,
                                .headline = format("the loader {} is missing", wanted),
                                .detail = format("{} asks for the dynamic loader {}, which does not exist.",
                                                 program.path, wanted),
                                .advice = "Build it on a node of this kind.",
                                .codes = {ENOENT, 127}};
            adopt(wanted, std::string(base_name(wanted)), program);
        }
        for (const std::string_view name : words(preload_))
            find(std::string(name), program); // The loader only warns about these.
        for (std::size_t index = 0; index < std::min(objects_.size(), most_objects); ++index)
            for (const std::string& name : objects_[index].needed)
                if (!find(name, objects_[index]))
                    return knows_the_rules() ? std::optional(missing_library(name, objects_[index]))
                                             : std::nullopt;
        for (const Object& object : objects_)
            for (const VersionNeed& need : object.version_needs)
                if (const Object* library = loaded(need.library);
                    library && !library->versions.empty() && !contains(library->versions, need.version))
                    return missing_version(need, object, *library);
        return std::nullopt;
    }

    // musl, and loaders in a prefix of their own as under Nix or EESSI, search elsewhere.
    bool knows_the_rules() const
    {
        const std::string& loader = objects_.front().interpreter;
        return (loader.starts_with("/lib") || loader.starts_with("/usr/lib")) && !contains(loader, "musl");
    }

    const Object* loaded(const std::string& name) const
    {
        for (const Object& object : objects_)
            if (contains(object.names, name))
                return &object;
        return nullptr;
    }

    bool adopt(const std::string& path, const std::string& name, const Object& asker)
    {
        auto object = read_object(path);
        if (!object || object->architecture != objects_.front().architecture)
            return false;
        object->names.push_back(name);
        object->loader = &asker;
        objects_.push_back(std::move(*object));
        return true;
    }

    void add_folders(Strings& folders, std::string_view list, const Object& owner) const
    {
        const auto* platform = reinterpret_cast<const char*>(getauxval(AT_PLATFORM));
        const std::pair<std::string_view, std::string_view> tokens[] = {
            {"ORIGIN", dir_name(owner.path)},
            {"LIB", own_lib_folder()},
            {"PLATFORM", platform ? platform : ""}};
        for (const std::string_view entry : split(list, ':')) {
            std::string folder(entry);
            for (const auto& [token, value] : tokens)
                for (const std::string& form : {format("${{{}}}", token), format("${}", token)})
                    if (const std::size_t at = folder.find(form); at != std::string::npos)
                        folder.replace(at, form.size(), value);
            folders.push_back(absolute(folder, work_dir_));
        }
    }

    // What $LIB stands for: lib/x86_64-linux-gnu on Debian, lib64 on RHEL.
    std::string_view own_lib_folder() const
    {
        const std::string& interpreter = objects_.front().interpreter;
        if (lib_folder_.empty()) {
            const std::string real = real_path(interpreter);
            lib_folder_ = contains(real, "/lib") ? dir_name(real.substr(real.find("/lib") + 1)) : "lib";
        }
        return lib_folder_;
    }

    // In the order of ld.so(8), up to the cache.
    Strings folders_for(const Object& asker) const
    {
        Strings folders;
        if (!asker.runpath)
            for (const Object* object = &asker; object; object = object->loader)
                if (!object->runpath)
                    add_folders(folders, object->rpath, *object);
        add_folders(folders, library_path_, objects_.front());
        add_folders(folders, asker.runpath.value_or(""), asker);
        return folders;
    }

    bool find(const std::string& name, const Object& asker)
    {
        if (loaded(name))
            return true;
        if (contains(name, "/")) {
            Strings expanded;
            add_folders(expanded, name, asker);
            return adopt(expanded.front(), name, asker);
        }
        const auto is_in = [&](const std::string& folder) {
            const Strings tuned = find_files(folder, "glibc-hwcaps/*");
            return adopt(absolute(name, folder), name, asker) ||
                   std::any_of(tuned.begin(), tuned.end(), [&](const std::string& subfolder) {
                       return adopt(absolute(name, subfolder), name, asker);
                   });
        };
        const Strings folders = folders_for(asker);
        if (std::any_of(folders.begin(), folders.end(), is_in))
            return true;
        if (!cache_)
            cache_ = read_file("/etc/ld.so.cache", 16 * mebibyte).value_or("");
        const std::string lib(own_lib_folder());
        const Strings defaults = {"/" + lib, "/usr/" + lib, "/lib", "/usr/lib"};
        for (const std::string& path : cached_paths(*cache_, name))
            if (!(asker.no_default_folders && contains(defaults, dir_name(path))) && adopt(path, name, asker))
                return true;
        return !asker.no_default_folders && std::any_of(defaults.begin(), defaults.end(), is_in);
    }

    Obstacle missing_library(const std::string& name, const Object& asker) const
    {
        Strings folders = folders_for(asker);
        if (constexpr std::size_t shown = 4; folders.size() > shown) {
            folders[shown - 1] = format("{} more", folders.size() - shown + 1);
            folders.resize(shown);
        }
        folders.emplace_back("the system's folders");
        return {.kind = Kind::runtime_library,
                .subject = name,
                .absent = true,
                .headline = format("{} is missing", name),
                .detail = format("{} needs {}, which {}.", asker.path, name,
                                 contains(name, "/") ? "does not exist" : "is not in " + join_and(folders)),
                .advice = format("Put {} on a shared filesystem and name its folder in LD_LIBRARY_PATH, or "
                                 "load its module.",
                                 base_name(name)),
                .codes = {127}};
    }

    static Obstacle missing_version(const VersionNeed& need, const Object& asker, const Object& library)
    {
        const std::string newest = newest_like(need.version, library.versions);
        return {
            .kind = Kind::runtime_library,
            .subject = need.version,
            .absent = true,
            .headline = format("{} lacks {}", need.library, need.version),
            .detail = format("{} needs the symbol version {}, which {} lacks{}.", asker.path, need.version,
                             library.path, newest.empty() ? "" : format(": its newest is {}", newest)),
            .advice = need.version.starts_with("GLIBC_")
                          ? "Build it on the oldest system that it is to run on, or use a container."
                          : format("Load the module that it was built with, so that a newer {} comes first.",
                                   need.library),
            .codes = {1}};
    }

    std::string library_path_;
    std::string preload_;
    const std::string& work_dir_;
    std::deque<Object> objects_; // They point at each other.
    std::optional<std::string> cache_;
    mutable std::string lib_folder_;
};

} // namespace

Linkage trace_linkage(const std::string& path, const Environment& environment, const std::string& work_dir)
{
    return Loader(environment, work_dir).load(path);
}

Strings needed_libraries(const std::string& path)
{
    return read_object(path).value_or(Object{}).needed;
}

} // namespace swhy::runtime
