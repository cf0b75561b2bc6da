#include "helpers/inspect/backtrace.h"

#include "base/format.h"
#include "base/process.h"

#include <cxxabi.h>
#include <elfutils/libdwfl.h>
#include <fnmatch.h>
#include <memory>

namespace swhy::inspect {
namespace {

constexpr std::size_t most_frames = 16;
constexpr std::size_t longest_name = 200;

using Session = std::unique_ptr<Dwfl, decltype(&dwfl_end)>;

Session begin_session()
{
    static const Dwfl_Callbacks callbacks{dwfl_build_id_find_elf, dwfl_standard_find_debuginfo,
                                          dwfl_offline_section_address, nullptr};
    return {dwfl_begin(&callbacks), dwfl_end};
}

std::string function_at(Dwfl_Module* module, Dwarf_Addr address)
{
    const char* symbol = dwfl_module_addrname(module, address);
    if (!symbol)
        return {};
    char* readable = std::string_view(symbol).starts_with("_Z")
                         ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr)
                         : nullptr;
    std::string name = clip(readable ? readable : symbol, longest_name);
    free(readable);
    return name;
}

std::string source_at(Dwfl_Module* module, Dwarf_Addr address)
{
    int number = 0;
    Dwfl_Line* line = dwfl_module_getsrc(module, address);
    const char* file = line ? dwfl_lineinfo(line, nullptr, &number, nullptr, nullptr, nullptr) : nullptr;
    return file ? format("{}:{}", base_name(file), number) : "";
}

struct Walk {
    Dwfl* session;
    Strings frames;
};

int add_frame(Dwfl_Frame* frame, void* context)
{
    auto& walk = *static_cast<Walk*>(context);
    Dwarf_Addr address = 0;
    bool innermost = false;
    if (!dwfl_frame_pc(frame, &address, &innermost))
        return DWARF_CB_ABORT;
    // A return address may already belong to the next line.
    address -= innermost ? 0 : 1;
    std::string text = "??";
    if (Dwfl_Module* module = dwfl_addrmodule(walk.session, address)) {
        const char* file =
            dwfl_module_info(module, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
        const std::string function = function_at(module, address);
        const std::string source = source_at(module, address);
        text = format("{} ({})", function.empty() ? "??" : function,
                      source.empty() ? base_name(file ? file : "") : source);
    }
    walk.frames.push_back(std::move(text));
    return walk.frames.size() < most_frames ? DWARF_CB_OK : DWARF_CB_ABORT;
}

// The kernel writes the thread that crashed first.
int walk_first_thread(Dwfl_Thread* thread, void* context)
{
    dwfl_thread_getframes(thread, add_frame, context);
    return DWARF_CB_ABORT;
}

// Empty if the core is not of the process `pid`.
Strings read_core(const std::string& path, std::int32_t pid)
{
    const auto file = open_regular(path);
    elf_version(EV_CURRENT);
    const std::unique_ptr<Elf, decltype(&elf_end)> core(
        file ? elf_begin(file->get(), ELF_C_READ_MMAP, nullptr) : nullptr, elf_end);
    const Session session = begin_session();
    if (!core || !session || dwfl_core_file_report(session.get(), core.get(), nullptr) < 0 ||
        dwfl_report_end(session.get(), nullptr, nullptr) != 0 ||
        dwfl_core_file_attach(session.get(), core.get()) != pid)
        return {};
    Walk walk{session.get(), {}};
    dwfl_getthreads(session.get(), walk_first_thread, &walk);
    return walk.frames;
}

// The files that kernel.core_pattern can mean for this process.
Strings core_files(std::string_view pattern, const std::string& work_dir, std::int32_t pid)
{
    std::string path;
    for (std::size_t next = 0; next < pattern.size(); ++next) {
        if (pattern[next] != '%' || next + 1 == pattern.size())
            path += pattern[next];
        else
            path += pattern[++next] == 'p' ? std::to_string(pid) : "*";
    }
    if (!path.starts_with('/'))
        path = format("{}/{}", work_dir, path);
    const std::string folder(dir_name(path));
    const std::string glob(base_name(path));
    const std::string with_pid = format("{}.{}", glob, pid);
    Strings files;
    for (const std::string& entry : list_folder(folder).value_or({}))
        if (fnmatch(glob.c_str(), entry.c_str(), 0) == 0 || fnmatch(with_pid.c_str(), entry.c_str(), 0) == 0)
            files.push_back(format("{}/{}", folder, entry));
    return files;
}

Backtrace find_backtrace(const Record& record, std::int32_t pid)
{
    const std::string pattern = read_value("/proc/sys/kernel/core_pattern");
    if (!pattern.starts_with('|')) {
        for (const std::string& file : core_files(pattern, record.work_dir, pid))
            if (Strings frames = read_core(file, pid); !frames.empty())
                return {pid, file, std::move(frames)};
        return {};
    }
    // systemd-coredump goes on working after the process has ended.
    for (int attempt = 0; attempt < 5 && contains(pattern, "systemd-coredump"); ++attempt) {
        sleep_for(1);
        const auto output = run(
            {.arguments = {"coredumpctl", "--no-pager", "-1", "info", std::to_string(pid)}, .timeout = 2});
        if (Strings frames = output ? read_coredumpctl(output->out) : Strings(); !frames.empty())
            return {pid, format("coredumpctl info {}", pid), std::move(frames)};
    }
    return {};
}

} // namespace

void name_fault(Fault& fault)
{
    auto file = open_regular(fault.file);
    const Session session = begin_session();
    Dwfl_Module* module =
        file && session ? dwfl_report_offline(session.get(), "", fault.file.c_str(), file->get()) : nullptr;
    if (!module)
        return;
    file->release();
    dwfl_report_end(session.get(), nullptr, nullptr);
    GElf_Addr bias = 0;
    Elf* elf = dwfl_module_getelf(module, &bias);
    GElf_Phdr segment;
    for (int index = 0; elf && gelf_getphdr(elf, index, &segment); ++index)
        if (segment.p_type == PT_LOAD && fault.offset - segment.p_offset < segment.p_filesz) {
            const Dwarf_Addr address = bias + segment.p_vaddr + fault.offset - segment.p_offset;
            fault.function = function_at(module, address);
            fault.source = source_at(module, address);
        }
}

Strings read_coredumpctl(std::string_view text)
{
    Strings frames;
    text.remove_prefix(std::min(text.find("Stack trace of thread"), text.size()));
    for (const std::string_view line : split(text, '\n')) {
        // "#0  0x000055d0c5a1a1b9 merge_results (crash + 0x11b9)"
        const auto parts = words(line);
        if (parts.size() >= 4 && parts[0].starts_with('#') && frames.size() < most_frames)
            frames.push_back(format("{} ({})", parts[2] == "n/a" ? "??" : clip(parts[2], longest_name),
                                    base_name(after(line, " (", " )"))));
        else if (!frames.empty())
            break;
    }
    return frames;
}

void add_backtrace(Record& record)
{
    std::vector<std::int32_t> pids;
    for (const Death& death : record.deaths)
        if (death.end.core)
            pids.push_back(death.pid);
    for (const Task& task : record.tasks)
        if (task.end && task.end->core && !record.traced)
            pids.push_back(task.pid);
    // With a plain "core" as the pattern, only the last process's file is left.
    constexpr std::size_t most_tried = 8;
    for (std::size_t index = 0; index < std::min(pids.size(), most_tried) && !record.backtrace; ++index)
        if (Backtrace found = find_backtrace(record, pids[index]); !found.frames.empty())
            record.backtrace = std::move(found);
}

} // namespace swhy::inspect
