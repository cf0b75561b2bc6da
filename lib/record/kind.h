#pragma once

#include "base/fields.h"

namespace swhy {

// Why a job ended. docs/causes.md explains each.
enum class Kind {
    unknown,
    none,
    oom_limit,
    oom_node,
    oom_polled,
    oom_gpu,
    limit_address_space,
    limit_open_files,
    limit_processes,
    limit_locked_memory,
    cancel_requested,
    cancel_preempted,
    cancel_requeued,
    cancel_node_failure,
    cancel_wait_expired,
    cancel_script_ended,
    timeout_busy,
    timeout_stalled,
    task_exit,
    task_crash,
    task_killed,
    runtime_mismatch,
    runtime_library,
    runtime_exec,
    runtime_mpi,
    net_no_interface,
    net_unreachable,
    net_port_in_use,
    storage_full,
    storage_output,
};

EnumNames enum_names(Kind);

} // namespace swhy
