// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Follows the descendants of each registered slurmstepd. Of any other process it learns nothing,
 * unless that process sends one of them a signal. */
#include "helpers/tracer/maps.h"
#include "helpers/tracer/sockets.h"

char program_license[] SEC("license") = "Dual MIT/GPL";

/* Set by the loader. */
const volatile __u64 page_size = 4096;

#define BIT(signal) (1U << (signal))
#define FAULTS (BIT(SIGILL) | BIT(SIGTRAP) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGSEGV))
#define STOPS (BIT(SIGINT) | BIT(SIGKILL) | BIT(SIGTERM))
#define ENDINGS                                                                                              \
    (FAULTS | STOPS | BIT(SIGHUP) | BIT(SIGQUIT) | BIT(SIGABRT) | BIT(SIGUSR1) | BIT(SIGUSR2) |              \
     BIT(SIGXCPU) | BIT(SIGXFSZ) | BIT(SIGSYS))

static __always_inline int is_among(__u32 signal, __u32 set)
{
    return signal < 32 && (set >> signal & 1);
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args* context)
{
    const __u32 parent_pid = current_pid();
    const struct swhy_process* parent = bpf_map_lookup_elem(&processes, &parent_pid);
    if (!parent)
        return 0;
    struct task_struct* task = (void*)context->args[1];
    const __u32 pid = BPF_CORE_READ(task, tgid);
    if (pid == parent_pid)
        return 0;
    const struct swhy_process child = {parent->step, parent->task ? parent->task : pid, parent->inode, {}};
    const long full = bpf_map_update_elem(&processes, &pid, &child, BPF_ANY);
    struct swhy_step* step = full || !parent->task ? bpf_map_lookup_elem(&steps, &child.step) : 0;
    if (step && full)
        __sync_fetch_and_add(&step->dropped, 1);
    else if (step)
        step->root_folder = (__u64)BPF_CORE_READ(task, fs, root.dentry);
    return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args* context)
{
    const __u32 pid = current_pid();
    struct swhy_process* process = bpf_map_lookup_elem(&processes, &pid);
    if (!process)
        return 0;
    struct task_struct* task = (void*)context->args[0];
    struct file* program = BPF_CORE_READ(task, mm, exe_file);
    struct inode* inode = BPF_CORE_READ(program, f_inode);
    const struct swhy_file file = {process->step, BPF_CORE_READ(inode, i_sb, s_dev),
                                   BPF_CORE_READ(inode, i_ino)};
    process->inode = file.inode;
    if (bpf_map_lookup_elem(&programs, &file))
        return 0;

    struct swhy_step* step = bpf_map_lookup_elem(&steps, &file.step);
    struct swhy_event* event = begin_event(DRAFT_EXEC, SWHY_PROGRAM, pid);
    const __u8 seen = 1;
    if (!step || !event || step->programs >= SWHY_MOST_PROGRAMS ||
        bpf_map_update_elem(&programs, &file, &seen, BPF_NOEXIST) != 0)
        return 0;
    __sync_fetch_and_add(&step->programs, 1);
    struct linux_binprm* request = (void*)context->args[2];
    event->program.file = file;
    event->program.in_container = (__u64)BPF_CORE_READ(task, fs, root.dentry) != step->root_folder;
    bpf_probe_read_kernel_str(event->program.invoked, SWHY_INVOKED_SIZE, BPF_CORE_READ(request, filename));
    read_path(program, &event->program.path);
    if (!send_event(file.step, step, SWHY_RING_NEWS, event))
        bpf_map_delete_elem(&programs, &file);
    return 0;
}

static __always_inline int is_from_kernel(__u64 info, struct signal_info* copy)
{
    if (info <= SEND_SIG_PRIV)
        return info == SEND_SIG_PRIV;
    bpf_probe_read_kernel(copy, sizeof *copy, (void*)info);
    return copy->code > 0;
}

SEC("raw_tp/signal_generate")
int on_signal(struct bpf_raw_tracepoint_args* context)
{
    const __u32 number = context->args[0];
    if (!is_among(number, ENDINGS) || (int)context->args[4] == TRACE_SIGNAL_IGNORED)
        return 0;
    struct task_struct* target = (void*)context->args[2];
    const __u32 pid = BPF_CORE_READ(target, tgid);
    struct swhy_process* process = bpf_map_lookup_elem(&processes, &pid);
    if (!process)
        return 0;

    struct swhy_signal signal = {.at = bpf_ktime_get_ns(), .number = number, .origin = SWHY_FROM_KERNEL};
    struct signal_info info = {};
    const __u32 id = process->step;
    struct swhy_step* step = bpf_map_lookup_elem(&steps, &id);
    if (!step)
        return 0;
    if (!is_from_kernel(context->args[1], &info)) {
        struct task_struct* current = (void*)bpf_get_current_task();
        signal.pid = current_pid();
        signal.uid = bpf_get_current_uid_gid();
        BPF_CORE_READ_STR_INTO(&signal.program, current, group_leader, comm);
        const struct swhy_process* sender = bpf_map_lookup_elem(&processes, &signal.pid);
        const struct swhy_step* senders_step = sender ? bpf_map_lookup_elem(&steps, &sender->step) : 0;
        signal.origin = signal.pid == pid                                ? SWHY_FROM_SELF
                        : signal.pid == id                               ? SWHY_FROM_SLURM
                        : senders_step && senders_step->job == step->job ? SWHY_FROM_JOB
                                                                         : SWHY_FROM_OUTSIDE;
    }
    /* A handler that raises its signal again must not hide who sent it. Nor must srun, which ends its own
     * signal thread with SIGINT after it was told to stop. */
    const int is_echo =
        process->signal.number == number || (number == SIGINT && is_among(process->signal.number, STOPS));
    if (signal.origin != SWHY_FROM_SELF || !is_echo)
        process->signal = signal;
    if (signal.origin == SWHY_FROM_SLURM && is_among(number, STOPS) && !step->slurm_signal.at)
        step->slurm_signal = signal;
    return 0;
}

static long read_mapping(struct task_struct* task, struct vm_area_struct* mapping, void* context)
{
    const __u32 draft = DRAFT_FAULT;
    struct swhy_event* event = bpf_map_lookup_elem(&drafts, &draft);
    struct file* file = BPF_CORE_READ(mapping, vm_file);
    (void)task;
    (void)context;
    if (event && file) {
        event->death.fault.offset +=
            BPF_CORE_READ(mapping, vm_pgoff) * page_size - BPF_CORE_READ(mapping, vm_start);
        read_path(file, &event->death.fault.file);
    }
    return 0;
}

/* Apart from on_signal because it needs Linux 5.17; the loader leaves it out on older kernels.
 * Java and Julia fault on purpose, so a fault is only kept aside until its process ends. */
SEC("raw_tp/signal_generate")
int on_fault(struct bpf_raw_tracepoint_args* context)
{
    const __u32 pid = current_pid();
    struct task_struct* target = (void*)context->args[2];
    struct signal_info info = {};
    if (!is_among(context->args[0], FAULTS) || (__u32)BPF_CORE_READ(target, tgid) != pid ||
        !bpf_map_lookup_elem(&processes, &pid) || !is_from_kernel(context->args[1], &info))
        return 0;
    struct swhy_event* event = begin_event(DRAFT_FAULT, SWHY_DEATH, pid);
    __u64 instruction = 0;
    if (!event || bpf_get_stack(context, &instruction, sizeof instruction, BPF_F_USER_STACK) <= 0)
        return 0;
    struct swhy_fault* fault = &event->death.fault;
    fault->at = event->at;
    fault->address = info.address;
    fault->offset = instruction;
    fault->file.length = 0;
    bpf_find_vma(bpf_get_current_task_btf(), instruction, read_mapping, &instruction, 0);
    bpf_map_update_elem(&faults, &pid, fault, BPF_ANY);
    return 0;
}

static __always_inline void report_death(struct task_struct* task, __u32 pid, __u32 status,
                                         const struct swhy_process* process)
{
    struct swhy_step* step = bpf_map_lookup_elem(&steps, &process->step);
    struct swhy_event* event = begin_event(DRAFT_EXIT, SWHY_DEATH, pid);
    if (!step || !event)
        return;
    struct signal_struct* group = BPF_CORE_READ(task, signal);
    struct swhy_death* death = &event->death;
    event->task = process->task;
    BPF_CORE_READ_STR_INTO(&event->name, task, group_leader, comm);
    death->parent = BPF_CORE_READ(task, real_parent, tgid);
    death->status = status;
    death->oom = BPF_CORE_READ(group, oom_mm) != 0;
    death->inode = process->inode;
    death->signal = process->signal;
    death->limits[SWHY_LIMIT_AS] = BPF_CORE_READ(group, rlim[RLIMIT_AS].rlim_cur);
    death->limits[SWHY_LIMIT_DATA] = BPF_CORE_READ(group, rlim[RLIMIT_DATA].rlim_cur);
    death->limits[SWHY_LIMIT_NOFILE] = BPF_CORE_READ(group, rlim[RLIMIT_NOFILE].rlim_cur);
    death->limits[SWHY_LIMIT_NPROC] = BPF_CORE_READ(group, rlim[RLIMIT_NPROC].rlim_cur);
    death->limits[SWHY_LIMIT_MEMLOCK] = BPF_CORE_READ(group, rlim[RLIMIT_MEMLOCK].rlim_cur);
    const struct swhy_fault* fault = bpf_map_lookup_elem(&faults, &pid);
    death->fault.at = 0;
    if (fault)
        bpf_probe_read_kernel(&death->fault, sizeof *fault, fault);

    const __u32 signal = status & 0x7f;
    if (signal == 0 || signal == SIGPIPE || signal == SIGTERM)
        send_event(process->step, step, SWHY_RING_EXITS, event);
    else
        send_event(process->step, step, SWHY_RING_KILLS, event);
}

SEC("raw_tp/sched_process_exit")
int on_exit(struct bpf_raw_tracepoint_args* context)
{
    const __u32 pid = current_pid();
    const struct swhy_process* entry = bpf_map_lookup_elem(&processes, &pid);
    struct task_struct* task = (void*)context->args[0];
    if (!entry || BPF_CORE_READ(task, signal, live.counter) != 0)
        return 0;
    /* Two threads can both find themselves the last; only one can delete. */
    const struct swhy_process process = *entry;
    if (bpf_map_delete_elem(&processes, &pid) != 0)
        return 0;
    const __u32 status = BPF_CORE_READ(task, signal, flags) & SIGNAL_GROUP_EXIT
                             ? BPF_CORE_READ(task, signal, group_exit_code)
                             : BPF_CORE_READ(task, exit_code);
    if (status != 0)
        report_death(task, pid, status, &process);
    bpf_map_delete_elem(&faults, &pid);
    return 0;
}
