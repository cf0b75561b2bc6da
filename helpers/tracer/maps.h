/* The tracer's maps, and how an event reaches its step. All are allocated once, at a fixed size. */
#pragma once

#include "helpers/tracer/kernel.h"
#include "node/tracer_layout.h"

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define MAP(name, map_type, key_type, value_type, entries)                                                   \
    struct {                                                                                                 \
        __uint(type, map_type);                                                                              \
        __uint(max_entries, entries);                                                                        \
        __type(key, key_type);                                                                               \
        __type(value, value_type);                                                                           \
    } name SEC(".maps")

struct socket_owner {
    __u32 step, pid;
    char program[SWHY_NAME_SIZE];
};

MAP(steps, BPF_MAP_TYPE_HASH, __u32, struct swhy_step, 2048);
MAP(processes, BPF_MAP_TYPE_HASH, __u32, struct swhy_process, 32768);
MAP(events, BPF_MAP_TYPE_HASH, struct swhy_slot, struct swhy_event, 4096);
MAP(programs, BPF_MAP_TYPE_HASH, struct swhy_file, __u8, 16384);
MAP(endpoints, BPF_MAP_TYPE_HASH, struct swhy_peer, struct swhy_endpoint, 4096);
MAP(sockets, BPF_MAP_TYPE_HASH, __u64, struct socket_owner, 8192);
MAP(faults, BPF_MAP_TYPE_HASH, __u32, struct swhy_fault, 512);

/* Events are too large for the stack. One draft for each hook, since hooks interrupt one another. */
enum draft { DRAFT_EXIT, DRAFT_EXEC, DRAFT_FAULT, DRAFT_SOCKET, DRAFTS };
MAP(drafts, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct swhy_event, DRAFTS);

static __always_inline struct swhy_event* begin_event(__u32 draft, __u32 type, __u32 pid)
{
    struct swhy_event* event = bpf_map_lookup_elem(&drafts, &draft);
    if (event) {
        event->at = bpf_ktime_get_ns();
        event->type = type;
        event->pid = pid;
    }
    return event;
}

/* Returns whether there was room. */
static __always_inline int send_event(__u32 id, struct swhy_step* step, __u16 ring, struct swhy_event* event)
{
    const __u32 number = __sync_fetch_and_add(&step->written[ring], 1);
    const struct swhy_slot slot = {id, ring, number % SWHY_RING_SLOTS};
    if (bpf_map_update_elem(&events, &slot, event, ring == SWHY_RING_EXITS ? BPF_ANY : BPF_NOEXIST) == 0)
        return 1;
    __sync_fetch_and_add(&step->dropped, 1);
    return 0;
}

static __always_inline __u32 current_pid(void)
{
    return bpf_get_current_pid_tgid() >> 32;
}

/* The file's path as the current process sees it. bpf_d_path() is not allowed in tracepoints. */
static __always_inline void read_path(struct file* file, struct swhy_path* path)
{
    struct task_struct* task = (void*)bpf_get_current_task();
    struct dentry* root = BPF_CORE_READ(task, fs, root.dentry);
    struct dentry* dentry = BPF_CORE_READ(file, f_path.dentry);
    const __u64 into_mount = __builtin_preserve_field_info(((struct mount*)0)->mnt, BPF_FIELD_BYTE_OFFSET);
    struct mount* mount = (void*)BPF_CORE_READ(file, f_path.mnt) - into_mount;

    /* The length lives in the map, which the verifier does not follow: that keeps this loop cheap to check.
     */
    volatile __u32* length = &path->length;
    *length = 0;
    for (int depth = 0; depth < 32 && *length <= SWHY_PATH_MASK; depth++) {
        if (dentry == root)
            return;
        if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
            struct mount* parent = BPF_CORE_READ(mount, mnt_parent);
            if (parent == mount)
                return;
            dentry = BPF_CORE_READ(mount, mnt_mountpoint);
            mount = parent;
            continue;
        }
        const long size = bpf_probe_read_kernel_str(&path->names[*length & SWHY_PATH_MASK],
                                                    SWHY_COMPONENT_SIZE, BPF_CORE_READ(dentry, d_name.name));
        *length += size;
        dentry = BPF_CORE_READ(dentry, d_parent);
    }
    *length = 0;
}
