/* The one table from system-call number to function. */
#include "guest/micro/syscalls.h"

#include <asm/unistd.h>

#include "guest/micro/fs/calls.h"
#include "guest/micro/host/session.h"
#include "guest/micro/ipc/calls.h"
#include "guest/micro/memory/calls.h"
#include "guest/micro/older_calls.h"
#include "guest/micro/process/calls.h"

#define TABLE_SIZE 512
#ifndef __NR_fchmodat2
#define __NR_fchmodat2 452 /* NOLINT(bugprone-reserved-identifier): Linux 6.6's own name for it */
#endif

/*
 * Each function declares just the parameters that it has, and is called with all six. The ABI
 * passes them in registers, and a narrower parameter takes the low half of its own.
 */
typedef long (*syscall_function)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
#define SAME(name, function) [__NR_##name] = (void (*)(void))(function)
#define CALL(name) SAME(name, sys_##name)

/* The answer is 0, or what is asked for always holds here. */
static long zero(void)
{
    return 0;
}

/* Runtimes try these as they start and do well without, so the operator is not told. */
static long declined(void)
{
    return -ENOSYS;
}

/* No filesystem here can change extended attributes. */
static long fixed_attributes(void)
{
    return -ENOTSUP;
}

/* clang-format off */
static void (*const table[TABLE_SIZE])(void) = {
    /* memory/ */
    CALL(brk),
    CALL(mmap),
    CALL(munmap),
    CALL(mprotect),
    CALL(mremap),
    CALL(madvise),
    CALL(msync),
    CALL(mincore),
    CALL(mlock),
    SAME(mlock2, sys_mlock),
    SAME(munlock, sys_mlock),
    SAME(mlockall, zero),
    SAME(munlockall, zero),

    /* process/ */
    CALL(clone),
    CALL(clone3),
    CALL(fork),
    CALL(vfork),
    CALL(set_tid_address),
    CALL(execveat),
    CALL(execve),
    CALL(exit),
    CALL(exit_group),
    CALL(wait4),
    CALL(waitid),
    CALL(getpid),
    CALL(getppid),
    CALL(gettid),
    CALL(getpgid),
    CALL(getpgrp),
    CALL(getsid),
    CALL(setpgid),
    CALL(setsid),
    CALL(setresuid),
    CALL(setreuid),
    CALL(setuid),
    CALL(getresuid),
    CALL(setgroups),
    CALL(getgroups),
    CALL(capget),
    CALL(prctl),
    CALL(uname),
    CALL(sethostname),
    CALL(sysinfo),
    CALL(getrandom),
    CALL(prlimit64),
    CALL(getrlimit),
    CALL(setrlimit),
    CALL(getpriority),
    CALL(setpriority),
    CALL(sched_getscheduler),
    CALL(sched_setparam),
    CALL(sched_setscheduler),
    CALL(sched_getparam),
    CALL(sched_get_priority_min),
    CALL(sched_get_priority_max),
    CALL(sched_rr_get_interval),
    CALL(sched_getaffinity),
    CALL(sched_setaffinity),
    CALL(getcpu),
    CALL(sched_yield),
    CALL(futex),
    CALL(set_robust_list),
    CALL(get_robust_list),
    CALL(rt_sigaction),
    CALL(rt_sigprocmask),
    CALL(rt_sigpending),
    CALL(pause),
    CALL(rt_sigsuspend),
    CALL(rt_sigtimedwait),
    CALL(sigaltstack),
    CALL(rt_sigreturn),
    CALL(kill),
    CALL(tgkill),
    CALL(tkill),
    CALL(rt_sigqueueinfo),
    CALL(rt_tgsigqueueinfo),
    CALL(clock_gettime),
    CALL(clock_getres),
    CALL(clock_settime),
    CALL(gettimeofday),
    CALL(time),
    CALL(clock_nanosleep),
    CALL(nanosleep),
    CALL(times),
    CALL(getrusage),
    CALL(getitimer),
    CALL(setitimer),
    CALL(alarm),
    CALL(timer_create),
    CALL(timer_settime),
    CALL(timer_gettime),
    CALL(timer_getoverrun),
    CALL(timer_delete),
    CALL(arch_prctl),
    SAME(setgid, sys_setuid),
    SAME(setregid, sys_setreuid),
    SAME(setresgid, sys_setresuid),
    SAME(getresgid, sys_getresuid),
    SAME(getuid, zero),
    SAME(geteuid, zero),
    SAME(getgid, zero),
    SAME(getegid, zero),
    SAME(setfsuid, zero),
    SAME(setfsgid, zero),
    SAME(rseq, declined),
    SAME(membarrier, declined),
    SAME(io_uring_setup, declined),
    SAME(pidfd_open, declined),
    SAME(pkey_alloc, declined),

    /* fs/ */
    CALL(read),
    CALL(write),
    CALL(pread64),
    CALL(pwrite64),
    CALL(readv),
    CALL(writev),
    CALL(preadv),
    CALL(pwritev),
    CALL(preadv2),
    CALL(pwritev2),
    CALL(sendfile),
    CALL(copy_file_range),
    CALL(lseek),
    CALL(open),
    CALL(openat),
    CALL(creat),
    CALL(close),
    CALL(close_range),
    CALL(dup),
    CALL(dup2),
    CALL(dup3),
    CALL(fcntl),
    CALL(flock),
    CALL(ioctl),
    CALL(memfd_create),
    CALL(stat),
    CALL(lstat),
    CALL(fstat),
    CALL(newfstatat),
    CALL(statx),
    CALL(statfs),
    CALL(fstatfs),
    CALL(access),
    CALL(faccessat),
    CALL(faccessat2),
    CALL(getdents64),
    CALL(readlink),
    CALL(readlinkat),
    CALL(getcwd),
    CALL(chdir),
    CALL(fchdir),
    CALL(umask),
    CALL(mkdir),
    CALL(mkdirat),
    CALL(rmdir),
    CALL(unlink),
    CALL(unlinkat),
    CALL(rename),
    CALL(renameat),
    CALL(renameat2),
    CALL(link),
    CALL(linkat),
    CALL(symlink),
    CALL(symlinkat),
    CALL(mknod),
    CALL(mknodat),
    CALL(chmod),
    CALL(fchmod),
    CALL(fchmodat),
    CALL(chown),
    CALL(fchown),
    CALL(lchown),
    CALL(fchownat),
    CALL(utime),
    CALL(utimes),
    CALL(futimesat),
    CALL(utimensat),
    CALL(truncate),
    CALL(ftruncate),
    CALL(fallocate),
    CALL(fadvise64),
    CALL(fsync),
    SAME(fdatasync, sys_fsync),
    SAME(sync, zero), /* writes reach the host at once, and its whole disk is not the agent's */
    SAME(syncfs, zero),
    SAME(sync_file_range, declined),
    SAME(openat2, declined),
    SAME(fchmodat2, declined),
    SAME(setxattr, fixed_attributes),
    SAME(lsetxattr, fixed_attributes),
    SAME(fsetxattr, fixed_attributes),
    CALL(getxattr),
    CALL(lgetxattr),
    CALL(fgetxattr),
    CALL(listxattr),
    CALL(llistxattr),
    CALL(flistxattr),
    SAME(removexattr, fixed_attributes),
    SAME(lremovexattr, fixed_attributes),
    SAME(fremovexattr, fixed_attributes),

    /* ipc/ */
    CALL(pipe),
    CALL(pipe2),
    CALL(splice),
    CALL(poll),
    CALL(ppoll),
    CALL(select),
    CALL(pselect6),
    CALL(epoll_create),
    CALL(epoll_create1),
    CALL(epoll_ctl),
    CALL(epoll_wait),
    CALL(epoll_pwait),
    SAME(epoll_pwait2, declined),
    CALL(eventfd),
    CALL(eventfd2),
    CALL(timerfd_create),
    CALL(timerfd_settime),
    CALL(timerfd_gettime),
    CALL(socket),
    CALL(socketpair),
    CALL(bind),
    CALL(listen),
    CALL(accept),
    CALL(accept4),
    CALL(connect),
    CALL(shutdown),
    CALL(getsockname),
    CALL(getpeername),
    CALL(getsockopt),
    CALL(setsockopt),
    CALL(sendto),
    CALL(recvfrom),
    CALL(sendmsg),
    CALL(recvmsg),
    CALL(sendmmsg),
    CALL(recvmmsg),
};
/* clang-format on */

static long missing(uint32_t number)
{
    static bool reported[TABLE_SIZE];
    if (number < TABLE_SIZE && !reported[number]) {
        reported[number] = true;
        session_report_missing_call(number);
    }
    return -ENOSYS;
}

long syscall_dispatch(uint32_t number, const uint64_t arguments[SYSCALL_ARGUMENTS])
{
    if (number >= TABLE_SIZE || !table[number])
        return missing(number);
    return ((syscall_function)table[number])(arguments[0], arguments[1], arguments[2], arguments[3],
                                             arguments[4], arguments[5]);
}
