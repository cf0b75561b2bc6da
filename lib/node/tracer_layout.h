/* The tracer's maps, shared between the kernel's side (C) and swhy's (C++).
 * Any change here needs a new SWHY_TRACER_LAYOUT: pinned maps outlive an upgrade. */
#pragma once

#include <linux/types.h>

#define SWHY_TRACER_LAYOUT "v1"

enum {
    SWHY_NAME_SIZE = 16,
    SWHY_PATH_MASK = 511,
    SWHY_COMPONENT_SIZE = 128,
    SWHY_INVOKED_SIZE = 256,
    /* What one step may hold in the node's maps. */
    SWHY_RING_SLOTS = 128,
    SWHY_MOST_PROGRAMS = 256,
    SWHY_MOST_LISTENERS = 16,
    SWHY_MOST_CLOSED_PEERS = 16,
    SWHY_MOST_ENDPOINTS = 48,
    SWHY_MOST_OPEN_SOCKETS = 32,
};

/* Each step has one ring for each of these, so that a flood in one hides nothing in another. */
enum swhy_ring {
    SWHY_RING_KILLS, /* Deaths by a signal. Keeps the oldest. */
    SWHY_RING_EXITS, /* Non-zero exits, SIGPIPE and SIGTERM, which scripts produce freely. Keeps the newest.
                      */
    SWHY_RING_NEWS,  /* Programs, listeners and endpoints. Keeps the oldest. */
    SWHY_RINGS,
};

/* In the order of swhy::Origin. */
enum swhy_origin { SWHY_FROM_OUTSIDE, SWHY_FROM_SELF, SWHY_FROM_JOB, SWHY_FROM_SLURM, SWHY_FROM_KERNEL };

enum swhy_event_type { SWHY_DEATH, SWHY_PROGRAM, SWHY_LISTENER, SWHY_ENDPOINT };

enum swhy_limit {
    SWHY_LIMIT_AS,
    SWHY_LIMIT_DATA,
    SWHY_LIMIT_NOFILE,
    SWHY_LIMIT_NPROC,
    SWHY_LIMIT_MEMLOCK,
    SWHY_LIMITS
};

struct swhy_signal {
    __u64 at; /* CLOCK_MONOTONIC in nanoseconds, like every time here. 0: none. */
    __u32 number, origin, pid, uid;
    char program[SWHY_NAME_SIZE];
};

/* Map "steps", by the pid of the step's slurmstepd. */
struct swhy_step {
    __u32 written[SWHY_RINGS];
    __u32 dropped, programs, listeners, endpoints, open_sockets;
    __u32 job, unused;
    __u64 root_folder;
    struct swhy_signal slurm_signal;
};

/* Map "processes", by pid. */
struct swhy_process {
    __u32 step;
    __u32 task;  /* The pid of the task that it descends from; 0 for slurmstepd itself. */
    __u64 inode; /* Of its program. */
    struct swhy_signal signal;
};

/* Names from the file up to the root, each ending in a zero byte. */
struct swhy_path {
    __u32 length; /* 0: unknown, or too long. */
    __u32 unused;
    char names[SWHY_PATH_MASK + 1 + SWHY_COMPONENT_SIZE];
};

struct swhy_fault {
    __u64 at, offset, address;
    struct swhy_path file;
};

/* Key of the map "endpoints". With no family and address, it stands for the port on any host. */
struct swhy_peer {
    __u32 step;
    __u16 family, port;
    __u8 address[16];
};

struct swhy_endpoint {
    __u64 first_failed, last_failed, last_connected, peer_closed;
    __u32 failures, error, pid, unused;
    __u8 local_address[16];
    char program[SWHY_NAME_SIZE];
};

/* Key of the map "programs". */
struct swhy_file {
    __u32 step, device;
    __u64 inode;
};

/* Key of the map "events". */
struct swhy_slot {
    __u32 step;
    __u16 ring, index;
};

struct swhy_death {
    __u32 parent, status, oom, unused;
    __u64 inode;
    __u64 limits[SWHY_LIMITS];
    struct swhy_signal signal;
    struct swhy_fault fault;
};

struct swhy_program {
    struct swhy_file file;
    __u32 in_container, unused;
    struct swhy_path path;
    char invoked[SWHY_INVOKED_SIZE];
};

struct swhy_event {
    __u64 at;
    __u32 type, pid, task, unused;
    char name[SWHY_NAME_SIZE];
    union {
        struct swhy_death death;
        struct swhy_program program;
        struct swhy_peer peer; /* For a listener, only its port. */
    };
};
