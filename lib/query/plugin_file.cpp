#include "query/plugin_file.h"

#include "base/file.h"
#include "base/format.h"

#include <gelf.h>
#include <glob.h>
#include <memory>
#include <unistd.h>

namespace swhy::query {
namespace {

void search(const std::string& file, int depth, std::vector<PluginLine>& found)
{
    constexpr int deepest_include = 4;
    const std::string text = read_file(file).value_or("");
    int number = 0;
    for (const std::string_view line : split(text, '\n')) {
        ++number;
        const auto parts = words(line.substr(0, line.find('#')));
        if (parts.size() < 2)
            continue;
        const std::string keyword = lower(parts[0]);
        if (keyword == "include" && depth < deepest_include) {
            const std::string pattern =
                parts[1].starts_with('/') ? std::string(parts[1]) : format("{}/{}", dir_name(file), parts[1]);
            glob_t matches{};
            if (glob(pattern.c_str(), 0, nullptr, &matches) == 0)
                for (std::size_t index = 0; index < matches.gl_pathc; ++index)
                    search(matches.gl_pathv[index], depth + 1, found);
            globfree(&matches);
        }
        else if (contains(base_name(parts[1]), "swhy")) {
            found.push_back({format("{}:{}", file, number), keyword == "required", std::string(parts[1])});
            for (const std::string_view argument : parts)
                if (argument.starts_with("conf="))
                    found.back().conf = after(argument, "=");
        }
    }
}

} // namespace

std::vector<PluginLine> find_plugin_lines(const std::string& plugstack)
{
    std::vector<PluginLine> found;
    search(plugstack, 0, found);
    return found;
}

std::optional<std::string> built_for(const std::string& plugin)
{
    const auto file = open_regular(plugin);
    if (!file || elf_version(EV_CURRENT) == EV_NONE)
        return std::nullopt;
    const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file->get(), ELF_C_READ, nullptr), elf_end);
    for (Elf_Scn* section = nullptr; elf && (section = elf_nextscn(elf.get(), section));) {
        GElf_Shdr table{};
        if (!gelf_getshdr(section, &table) || table.sh_type != SHT_DYNSYM)
            continue;
        GElf_Sym symbol{};
        for (int index = 0; gelf_getsym(elf_getdata(section, nullptr), index, &symbol); ++index) {
            const char* name = elf_strptr(elf.get(), table.sh_link, symbol.st_name);
            GElf_Shdr home{};
            if (!name || std::string_view(name) != "plugin_version" ||
                !gelf_getshdr(elf_getscn(elf.get(), symbol.st_shndx), &home))
                continue;
            // SLURM_VERSION_NUMBER: a byte each for the year, the month and the patch.
            std::uint32_t version = 0;
            if (pread(file->get(), &version, sizeof version,
                      home.sh_offset + symbol.st_value - home.sh_addr) == sizeof version)
                return format("{}.{:02}", version >> 16 & 0xff, version >> 8 & 0xff);
        }
    }
    return std::nullopt;
}

} // namespace swhy::query
