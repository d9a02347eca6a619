#include "broker/process/keeper/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/fs.h>
#include <linux/netlink.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "broker/process/keeper/landlock.h"
#include "support/file.h"

#define SEARCH_AS_TREE 2
/* Stated, so that the library does not probe the kernel: filter_enter finds out soon enough. */
#define API_WITH_NOTIFY 5

/*
 * These act on the caller, on what it has open, or on paths that Landlock governs. Absent on
 * purpose: ptrace and others' memory, io_uring, bpf, keyrings, mounts and namespaces, System V and
 * POSIX IPC, inotify, file handles, and clone3 and openat2, whose flags a filter cannot see.
 */
static const char harmless[] =
    /* Descriptors. */
    "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close "
    "close_range dup dup2 dup3 pipe pipe2 sendfile splice tee copy_file_range flock fsync "
    "fdatasync sync_file_range ftruncate fallocate fadvise64 readahead getdents getdents64 "
    "memfd_create eventfd eventfd2 signalfd signalfd4 timerfd_create timerfd_settime "
    "timerfd_gettime poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait "
    "epoll_pwait epoll_pwait2 "
    /* Paths. */
    "stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink "
    "readlinkat getcwd chdir fchdir umask mkdir mkdirat rmdir unlink unlinkat rename renameat "
    "renameat2 link linkat symlink symlinkat "
    /* Memory. */
    "brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall "
    "munlockall membarrier pkey_alloc pkey_free pkey_mprotect get_mempolicy set_mempolicy mbind "
    /* Processes, threads and their signals. */
    "fork vfork execve execveat exit exit_group wait4 waitid pidfd_open arch_prctl prctl futex "
    "set_tid_address set_robust_list rseq restart_syscall rt_sigaction rt_sigprocmask "
    "rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack pause "
    "landlock_create_ruleset landlock_add_rule landlock_restrict_self "
    /* Identity, which cannot rise without capabilities, and limits. */
    "getpid getppid gettid getpgrp getpgid getsid getuid geteuid getgid getegid getresuid "
    "getresgid getgroups setuid setgid setreuid setregid setresuid setresgid setgroups setfsuid "
    "setfsgid capget capset getrlimit setrlimit getrusage getpriority sched_yield "
    "sched_getaffinity sched_getparam sched_getscheduler sched_getattr sched_get_priority_max "
    "sched_get_priority_min getcpu uname sysinfo getrandom "
    /* Time. */
    "time times gettimeofday clock_gettime clock_getres clock_nanosleep nanosleep alarm getitimer "
    "setitimer timer_create timer_settime timer_gettime timer_getoverrun timer_delete "
    /* Sockets that it has. */
    "sendto sendmsg sendmmsg recvfrom recvmsg recvmmsg shutdown getsockname getpeername "
    "getsockopt setsockopt";

/* Landlock covers none of these, so the keeper decides each: see mediate.c. */
static const char mediated[] =
    "chmod fchmod fchmodat chown lchown fchown fchownat utimensat setsid setpgid sched_setaffinity";
static const char signalling[] = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo";

/* Nor these, but programs cope with a filesystem that has no extended attributes. */
static const char attributes[] =
    "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr "
    "removexattr lremovexattr fremovexattr";

/* Not those that type into a terminal, or change a file that is open only for reading. */
static const unsigned long ioctls[] = {TCGETS,  TIOCGWINSZ, TIOCGPGRP, FIONREAD,
                                       FIONBIO, FIOCLEX,    FIONCLEX,  FICLONE};

/* Not those that have the kernel signal some process, or hold up others' opens with a lease. */
static const unsigned long fcntls[] = {
    F_DUPFD,      F_DUPFD_CLOEXEC, F_GETFD,     F_SETFD,     F_GETFL,     F_SETFL,
    F_GETLK,      F_SETLK,         F_SETLKW,    F_OFD_GETLK, F_OFD_SETLK, F_OFD_SETLKW,
    F_GETPIPE_SZ, F_SETPIPE_SZ,    F_ADD_SEALS, F_GET_SEALS,
};

#define NAMESPACES                                                                             \
    (CLONE_NEWNS | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | \
     CLONE_NEWCGROUP)
#define SET_ID (S_ISUID | S_ISGID)
#define SOCKET_TYPE_MASK 0xf

struct builder {
    scmp_filter_ctx context;
    bool failed;
};

#define IS(index, value) MASKED(index, UINT32_MAX, value)
#define MASKED(index, mask, value)                                 \
    {                                                              \
        (index), SCMP_CMP_MASKED_EQ, (mask), (scmp_datum_t)(value) \
    }
#define RULE(builder, action, call, ...)                             \
    add(builder, action, call, (struct scmp_arg_cmp[]){__VA_ARGS__}, \
        sizeof((struct scmp_arg_cmp[]){__VA_ARGS__}) / sizeof(struct scmp_arg_cmp))
#define ALLOW(builder, name, ...) RULE(builder, SCMP_ACT_ALLOW, SCMP_SYS(name), __VA_ARGS__)

static void add(struct builder *builder, uint32_t action, int call,
                const struct scmp_arg_cmp *conditions, unsigned count)
{
    builder->failed |=
        seccomp_rule_add_array(builder->context, action, call, count, conditions) != 0;
}

static void add_all(struct builder *builder, uint32_t action, const char *names)
{
    struct reader rest = reader_of(span_of_string(names));
    while (!reader_done(&rest)) {
        AUTO_FREE char *name = span_to_string(reader_until(&rest, ' '));
        add(builder, action, seccomp_syscall_resolve_name(name), NULL, 0);
    }
}

/* No file is made set-id, and none is emptied by an open that asks only for reading. */
static void add_open(struct builder *builder, int call, unsigned flags_at)
{
    static const int modes[][2] = {{O_TRUNC, 0},
                                   {O_TRUNC | O_ACCMODE, O_TRUNC | O_WRONLY},
                                   {O_TRUNC | O_ACCMODE, O_TRUNC | O_RDWR}};
    const unsigned creating = O_CREAT | (O_TMPFILE & ~O_DIRECTORY);
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        unsigned mask = (unsigned)modes[i][0];
        RULE(builder, SCMP_ACT_ALLOW, call, MASKED(flags_at, mask | creating, modes[i][1]));
        RULE(builder, SCMP_ACT_ALLOW, call, MASKED(flags_at, mask, modes[i][1]),
             MASKED(flags_at + 1, SET_ID, 0));
    }
}

static void add_files(struct builder *builder, const struct keeper_order_head *order)
{
    add_open(builder, SCMP_SYS(open), 1);
    add_open(builder, SCMP_SYS(openat), 2);
    ALLOW(builder, creat, MASKED(1, SET_ID, 0));
    ALLOW(builder, mknod, MASKED(1, SET_ID, 0));
    ALLOW(builder, mknodat, MASKED(2, SET_ID, 0));
    if (order->landlock_abi >= LANDLOCK_ABI_TRUNCATE)
        add_all(builder, SCMP_ACT_ALLOW, "truncate");
    for (size_t i = 0; i < COUNT_OF(ioctls); i++)
        ALLOW(builder, ioctl, IS(1, ioctls[i]));
    for (size_t i = 0; i < COUNT_OF(fcntls); i++)
        ALLOW(builder, fcntl, IS(1, fcntls[i]));
    add_all(builder, SCMP_ACT_ERRNO(EOPNOTSUPP), attributes);
}

static void add_processes(struct builder *builder, const struct keeper_order_head *order)
{
    ALLOW(builder, clone, MASKED(0, NAMESPACES, 0));
    ALLOW(builder, prlimit64, IS(0, 0));
    ALLOW(builder, setpriority, IS(0, PRIO_PROCESS), IS(1, 0));
    /* A listener of its own could let through what ours is there to decide. */
    ALLOW(builder, seccomp, MASKED(1, SECCOMP_FILTER_FLAG_NEW_LISTENER, 0));
    bool is_scoped = order->landlock_abi >= LANDLOCK_ABI_SIGNALS;
    add_all(builder, is_scoped ? SCMP_ACT_ALLOW : SCMP_ACT_NOTIFY, signalling);
    if (is_scoped)
        add_all(builder, SCMP_ACT_ALLOW, "pidfd_send_signal");
}

/*
 * The host's Unix sockets lead to daemons that act for their callers. So a program never has both
 * an unconnected Unix socket and `connect`, nor a datagram one, which needs no `connect`.
 */
static void add_sockets(struct builder *builder, const struct keeper_order_head *order)
{
    ALLOW(builder, socketpair, IS(0, AF_UNIX), MASKED(1, SOCKET_TYPE_MASK, SOCK_STREAM));
    ALLOW(builder, socketpair, IS(0, AF_UNIX), MASKED(1, SOCKET_TYPE_MASK, SOCK_SEQPACKET));
    const uint32_t refuse = SCMP_ACT_ERRNO(EACCES);
    uint32_t if_online = order->online ? SCMP_ACT_ALLOW : refuse;
    RULE(builder, if_online, SCMP_SYS(socket), IS(0, AF_INET));
    RULE(builder, if_online, SCMP_SYS(socket), IS(0, AF_INET6));
    RULE(builder, if_online, SCMP_SYS(socket), IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE));
    RULE(builder, order->listens ? SCMP_ACT_ALLOW : refuse, SCMP_SYS(socket), IS(0, AF_UNIX),
         MASKED(1, SOCKET_TYPE_MASK, SOCK_STREAM));
    add_all(builder, if_online, "connect");
    add_all(builder, order->listens ? SCMP_ACT_ALLOW : if_online, "bind listen accept accept4");
}

bool filter_build(const struct keeper_order_head *order, struct buffer *filter, struct error *error)
{
    INVARIANT(seccomp_api_set(API_WITH_NOTIFY) == 0);
    struct builder builder = {.context = seccomp_init(SCMP_ACT_ERRNO(ENOSYS))};
    INVARIANT(builder.context &&
              seccomp_attr_set(builder.context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) ==
                  0 &&
              seccomp_attr_set(builder.context, SCMP_FLTATR_CTL_OPTIMIZE, SEARCH_AS_TREE) == 0);
    add_all(&builder, SCMP_ACT_ALLOW, harmless);
    add_all(&builder, SCMP_ACT_NOTIFY, mediated);
    add_files(&builder, order);
    add_processes(&builder, order);
    add_sockets(&builder, order);

    AUTO_FD int compiled = memfd_create("filter", MFD_CLOEXEC);
    builder.failed |= compiled < 0 || seccomp_export_bpf(builder.context, compiled) != 0 ||
                      lseek(compiled, 0, SEEK_SET) < 0;
    seccomp_release(builder.context);
    if (builder.failed)
        return fail(error, ERROR_INTERNAL, "cannot compile its seccomp filter");
    return file_read_fd(compiled, "its seccomp filter", BPF_MAXINSNS * sizeof(struct sock_filter),
                        filter, error);
}

int filter_enter(struct span filter, struct error *error)
{
    struct sock_fprog program = {
        .len = (unsigned short)(filter.length / sizeof(struct sock_filter)),
        .filter = (struct sock_filter *)filter.data,
    };
    /* Where the kernel knows it, the second flag keeps a signal from undoing a call in progress. */
    long listener = syscall(
        SYS_seccomp, SECCOMP_SET_MODE_FILTER,
        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, &program);
    if (listener < 0 && errno == EINVAL)
        listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                           &program);
    if (listener < 0)
        error_set_errno(error, "cannot confine it with seccomp");
    return (int)listener;
}
