#include "record/kind.h"

namespace swhy {

EnumNames enum_names(Kind)
{
    static constexpr std::string_view names[] = {
        "unknown",
        "none",
        "oom.limit",
        "oom.node",
        "oom.polled",
        "oom.gpu",
        "limit.address-space",
        "limit.open-files",
        "limit.processes",
        "limit.locked-memory",
        "cancel.requested",
        "cancel.preempted",
        "cancel.requeued",
        "cancel.node-failure",
        "cancel.wait-expired",
        "cancel.script-ended",
        "timeout.busy",
        "timeout.stalled",
        "task.exit",
        "task.crash",
        "task.killed",
        "runtime.mismatch",
        "runtime.library",
        "runtime.exec",
        "runtime.mpi",
        "net.no-interface",
        "net.unreachable",
        "net.port-in-use",
        "storage.full",
        "storage.output",
    };
    static_assert(std::size(names) == static_cast<std::size_t>(Kind::storage_output) + 1);
    return names;
}

} // namespace swhy
