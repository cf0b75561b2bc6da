// swhy-tracer load|unload: puts the eBPF tracer into the kernel and pins it, so that it outlives slurmd.
// On failure it prints one line that says why.
#include "base/file.h"
#include "base/format.h"
#include "node/tracer.h"

#include <bpf/libbpf.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <linux/magic.h>
#include <memory>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

using namespace swhy;

namespace {

const unsigned char program_bytes[] = {
#include "helpers/tracer/tracer.bytes"
};

using Object = std::unique_ptr<bpf_object, decltype(&bpf_object__close)>;

void remove_pins(const std::string& folder)
{
    for (const std::string& name : list_folder(folder).value_or({}))
        unlink(format("{}/{}", folder, name).c_str());
    rmdir(folder.c_str());
}

Status check_host()
{
    struct statfs filesystem {};
    if (statfs("/sys/fs/bpf", &filesystem) != 0 || filesystem.f_type != BPF_FS_MAGIC)
        return Error{"no BPF filesystem is mounted at /sys/fs/bpf"};
    if (!exists("/sys/kernel/btf/vmlinux"))
        return Error{"the kernel has no BTF (CONFIG_DEBUG_INFO_BTF)"};
    // The kernel reports pids as its first namespace sees them.
    constexpr ino_t first_pid_namespace = 0xEFFFFFFC;
    struct stat name_space {};
    if (stat("/proc/self/ns/pid", &name_space) == 0 && name_space.st_ino != first_pid_namespace)
        return Error{"slurmd runs in a pid namespace of its own"};
    return Done{};
}

Result<Object> load_programs(bool with_faults)
{
    Object object(bpf_object__open_mem(program_bytes, sizeof program_bytes, nullptr), bpf_object__close);
    if (!object)
        return system_error("cannot read the tracer");
    const std::uint64_t page_size = sysconf(_SC_PAGESIZE);
    if (bpf_map* constants = bpf_object__find_map_by_name(object.get(), ".rodata"))
        bpf_map__set_initial_value(constants, &page_size, sizeof page_size);
    bpf_program__set_autoload(bpf_object__find_program_by_name(object.get(), "on_fault"), with_faults);
    if (bpf_object__load(object.get()) != 0)
        return system_error("the kernel refused the tracer (it needs Linux 5.12)");
    return object;
}

Status pin(bpf_object* object, const std::string& folder)
{
    for (const char* name : {"steps", "processes", "events", "programs", "endpoints"})
        if (bpf_map__pin(bpf_object__find_map_by_name(object, name), format("{}/{}", folder, name).c_str()) !=
            0)
            return system_error(format("cannot pin the map {}", name));
    for (bpf_program* program = nullptr; (program = bpf_object__next_program(object, program));) {
        if (!bpf_program__autoload(program))
            continue;
        const char* name = bpf_program__name(program);
        bpf_link* link = bpf_program__attach(program);
        const bool pinned = link && bpf_link__pin(link, format("{}/{}", folder, name).c_str()) == 0;
        Error error = system_error(format("cannot attach {}", name));
        bpf_link__destroy(link);
        if (!pinned)
            return error;
    }
    return Done{};
}

Status load(const std::string& folder)
{
    if (auto usable = check_host(); !usable)
        return usable;
    struct stat pins {};
    if (lstat(folder.c_str(), &pins) == 0) {
        // The BPF filesystem is often open to all, like /tmp.
        if (pins.st_uid != 0 || !S_ISDIR(pins.st_mode))
            return Error{folder + " is not root's own folder"};
        node::sweep_tracer();
        return Done{};
    }
    auto object = load_programs(true);
    if (!object)
        object = load_programs(false);
    if (!object)
        return object.error();

    // Steps must find all of it or nothing.
    const std::string draft = format("{}-{}", folder, getpid());
    if (mkdir(draft.c_str(), 0700) != 0)
        return system_error(draft);
    Status status = pin(object->get(), draft);
    if (status && rename(draft.c_str(), folder.c_str()) != 0)
        status = system_error(folder);
    if (!status)
        remove_pins(draft);
    return status;
}

} // namespace

int main(int argc, char** argv)
{
    const std::string_view action = argc == 2 ? argv[1] : "";
    libbpf_set_strict_mode(LIBBPF_STRICT_ALL);
    if (!std::getenv("SWHY_DEBUG"))
        libbpf_set_print(nullptr);
    if (action == "unload") {
        if (node::tracer_is_loaded())
            remove_pins(node::tracer_folder());
        return 0;
    }
    if (action != "load") {
        std::puts("usage: swhy-tracer load|unload");
        return 2;
    }
    const Status status = load(node::tracer_folder());
    if (!status)
        std::puts(status.error().message.c_str());
    return status ? 0 : 1;
}
