/* TCP connections of traced processes: those that fail, recover or are closed by the peer. */
#pragma once

#include "helpers/tracer/maps.h"

#include <bpf/bpf_endian.h>

static __always_inline void read_addresses(struct sock* sock, struct swhy_peer* peer, __u8* local)
{
    peer->family = BPF_CORE_READ(sock, __sk_common.skc_family);
    peer->port = bpf_ntohs(BPF_CORE_READ(sock, __sk_common.skc_dport));
    if (peer->family == AF_INET) {
        bpf_core_read(peer->address, 4, &sock->__sk_common.skc_daddr);
        bpf_core_read(local, 4, &sock->__sk_common.skc_rcv_saddr);
    }
    else if (bpf_core_field_exists(sock->__sk_common.skc_v6_daddr)) {
        bpf_core_read(peer->address, 16, &sock->__sk_common.skc_v6_daddr);
        bpf_core_read(local, 16, &sock->__sk_common.skc_v6_rcv_saddr);
    }
}

/* The entry for this socket's peer; made, and announced, if the step has fewer than `most`. */
static __always_inline struct swhy_endpoint* find_endpoint(struct sock* sock, struct socket_owner* owner,
                                                           struct swhy_step* step, __u32 most)
{
    struct swhy_peer peer = {.step = owner->step};
    struct swhy_endpoint fresh = {.pid = owner->pid};
    read_addresses(sock, &peer, fresh.local_address);
    struct swhy_endpoint* known = bpf_map_lookup_elem(&endpoints, &peer);
    if (known || step->endpoints >= most)
        return known;
    struct swhy_event* event = begin_event(DRAFT_SOCKET, SWHY_ENDPOINT, owner->pid);
    if (!event)
        return 0;
    event->peer = peer;
    __builtin_memcpy(fresh.program, owner->program, SWHY_NAME_SIZE);
    if (!send_event(peer.step, step, SWHY_RING_NEWS, event))
        return 0;
    __sync_fetch_and_add(&step->endpoints, 1);
    bpf_map_update_elem(&endpoints, &peer, &fresh, BPF_NOEXIST);
    return bpf_map_lookup_elem(&endpoints, &peer);
}

/* Programs try a host's addresses in turn: a failure is none if the same port answers elsewhere. */
static __always_inline void note_port(struct sock* sock, struct socket_owner* owner, int connected, __u64 now)
{
    const struct swhy_peer port = {.step = owner->step,
                                   .port = bpf_ntohs(BPF_CORE_READ(sock, __sk_common.skc_dport))};
    const struct swhy_endpoint outcome = {.pid = owner->pid, .last_connected = connected ? now : 0};
    bpf_map_update_elem(&endpoints, &port, &outcome, connected ? BPF_EXIST : BPF_NOEXIST);
}

/* connect() and listen() run in their caller, so only here is the process known. */
static __always_inline void socket_opens(struct sock* sock, int state)
{
    const __u32 pid = current_pid();
    const struct swhy_process* process = bpf_map_lookup_elem(&processes, &pid);
    if (!process || process->task == 0)
        return;
    struct socket_owner owner = {process->step, pid, {}};
    struct task_struct* task = (void*)bpf_get_current_task();
    BPF_CORE_READ_STR_INTO(&owner.program, task, group_leader, comm);
    struct swhy_step* step = bpf_map_lookup_elem(&steps, &owner.step);
    if (!step)
        return;
    if (state == TCP_SYN_SENT) {
        if (bpf_map_update_elem(&sockets, &sock, &owner, BPF_ANY) != 0)
            __sync_fetch_and_add(&step->dropped, 1);
        return;
    }
    struct swhy_event* event = begin_event(DRAFT_SOCKET, SWHY_LISTENER, pid);
    if (!event || step->listeners >= SWHY_MOST_LISTENERS)
        return;
    __sync_fetch_and_add(&step->listeners, 1);
    __builtin_memcpy(event->name, owner.program, SWHY_NAME_SIZE);
    event->peer.port = BPF_CORE_READ(sock, __sk_common.skc_num);
    send_event(owner.step, step, SWHY_RING_NEWS, event);
}

/* An ICMP error that comes while connect() is still at work does not end the connection. The program reads
 * it, which clears it, and closes the socket; then only the queue of errors has it. */
static __always_inline int soft_error(struct sock* sock)
{
    const int unread = BPF_CORE_READ(sock, sk_err_soft);
    if (unread || BPF_CORE_READ(sock, sk_error_queue.qlen) == 0)
        return unread;
    struct sk_buff* packet = BPF_CORE_READ(sock, sk_error_queue.next);
    const struct sock_exterr_skb* queued = (void*)packet->cb;
    return bpf_core_field_exists(queued->ee) ? (int)BPF_CORE_READ(queued, ee.ee_errno) : 0;
}

/* Returns whether the socket is still worth following. */
static __always_inline int socket_changes(struct sock* sock, struct socket_owner* owner, int from, int to)
{
    struct swhy_step* step = bpf_map_lookup_elem(&steps, &owner->step);
    if (!step)
        return 0;
    const __u64 now = bpf_ktime_get_ns();
    const int error = BPF_CORE_READ(sock, sk_err);
    const int connecting = from == TCP_SYN_SENT;
    const int refused = connecting && to == TCP_CLOSE;
    const int dropped = !connecting && (to == TCP_CLOSE_WAIT || (to == TCP_CLOSE && error));
    const __u32 most = refused ? SWHY_MOST_ENDPOINTS : dropped ? SWHY_MOST_CLOSED_PEERS : 0;
    struct swhy_endpoint* endpoint = find_endpoint(sock, owner, step, most);

    if ((endpoint && refused) || to == TCP_ESTABLISHED)
        note_port(sock, owner, to == TCP_ESTABLISHED, now);
    if (endpoint && refused) {
        if (endpoint->last_connected >= endpoint->last_failed)
            endpoint->first_failed = now;
        endpoint->last_failed = now;
        endpoint->error = error ? error : soft_error(sock);
        endpoint->pid = owner->pid;
        __sync_fetch_and_add(&endpoint->failures, 1);
    }
    else if (endpoint && dropped)
        endpoint->peer_closed = now;
    else if (endpoint && to == TCP_ESTABLISHED)
        endpoint->last_connected = now;
    else if (refused)
        __sync_fetch_and_add(&step->dropped, 1);

    const int follow = connecting && to == TCP_ESTABLISHED && step->open_sockets < SWHY_MOST_OPEN_SOCKETS;
    if (follow || !connecting)
        __sync_fetch_and_add(&step->open_sockets, follow ? 1 : -1);
    return follow;
}

SEC("raw_tp/inet_sock_set_state")
int on_socket(struct bpf_raw_tracepoint_args* context)
{
    struct sock* sock = (void*)context->args[0];
    const int from = context->args[1];
    const int to = context->args[2];
    if (to == TCP_SYN_SENT || (to == TCP_LISTEN && from == TCP_CLOSE)) {
        socket_opens(sock, to);
        return 0;
    }
    struct socket_owner* owner = bpf_map_lookup_elem(&sockets, &sock);
    if (owner && !socket_changes(sock, owner, from, to))
        bpf_map_delete_elem(&sockets, &sock);
    return 0;
}
