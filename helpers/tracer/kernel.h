/* The few kernel fields that the tracer reads. libbpf finds their true offsets at load time (CO-RE). */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
    int counter;
} atomic_t;

struct qstr {
    const unsigned char* name;
};

struct dentry {
    struct dentry* d_parent;
    struct qstr d_name;
};

struct vfsmount {
    struct dentry* mnt_root;
};

struct mount {
    struct mount* mnt_parent;
    struct dentry* mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount* mnt;
    struct dentry* dentry;
};

struct super_block {
    __u32 s_dev;
};

struct inode {
    struct super_block* i_sb;
    unsigned long i_ino;
};

struct file {
    struct path f_path;
    struct inode* f_inode;
};

struct fs_struct {
    struct path root;
};

struct mm_struct {
    struct file* exe_file;
};

struct vm_area_struct {
    unsigned long vm_start;
    unsigned long vm_pgoff;
    struct file* vm_file;
};

struct rlimit {
    unsigned long rlim_cur;
    unsigned long rlim_max;
};

struct signal_struct {
    atomic_t live;
    int group_exit_code;
    unsigned int flags;
    struct rlimit rlim[16];
    struct mm_struct* oom_mm;
};

struct task_struct {
    int tgid;
    int exit_code;
    char comm[16];
    struct task_struct* group_leader;
    struct task_struct* real_parent;
    struct signal_struct* signal;
    struct mm_struct* mm;
    struct fs_struct* fs;
};

struct linux_binprm {
    const char* filename;
};

struct in6_addr {
    __u8 bytes[16];
};

struct sock_common {
    __be32 skc_daddr;
    __be32 skc_rcv_saddr;
    __be16 skc_dport;
    __u16 skc_num;
    unsigned short skc_family;
    struct in6_addr skc_v6_daddr;
    struct in6_addr skc_v6_rcv_saddr;
};

struct sk_buff {
    char cb[48];
};

struct sk_buff_head {
    struct sk_buff* next;
    __u32 qlen;
};

struct sock_extended_err {
    __u32 ee_errno;
};

struct sock_exterr_skb {
    struct sock_extended_err ee;
};

struct sock {
    struct sock_common __sk_common;
    struct sk_buff_head sk_error_queue;
    int sk_err;
    int sk_err_soft;
};

#pragma clang attribute pop

/* The start of siginfo_t, which is fixed by the system call interface. */
struct signal_info {
    int number, error, code;
    __u64 address;
};

enum { SIGNAL_GROUP_EXIT = 4, TRACE_SIGNAL_IGNORED = 1, SEND_SIG_PRIV = 1 };
enum { AF_INET = 2, AF_INET6 = 10 };
enum { TCP_ESTABLISHED = 1, TCP_SYN_SENT = 2, TCP_CLOSE = 7, TCP_CLOSE_WAIT = 8, TCP_LISTEN = 10 };
enum { RLIMIT_DATA = 2, RLIMIT_NPROC = 6, RLIMIT_NOFILE = 7, RLIMIT_MEMLOCK = 8, RLIMIT_AS = 9 };
enum {
    SIGHUP = 1,
    SIGINT,
    SIGQUIT,
    SIGILL,
    SIGTRAP,
    SIGABRT,
    SIGBUS,
    SIGFPE,
    SIGKILL,
    SIGUSR1,
    SIGSEGV,
    SIGUSR2,
    SIGPIPE,
    SIGALRM,
    SIGTERM,
    SIGXCPU = 24,
    SIGXFSZ,
    SIGSYS = 31
};
