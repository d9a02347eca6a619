/* Every system call that rvm-qemu may make once it is jailed, and every one that QEMU may. */
#include <errno.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "vmm/filter/rules.h"
#include "vmm/jail.h"

static const struct rule back_end[] = {
    {CALL(fcntl), WHERE(1, F_GET_SEALS)}, /* check that the kernel cannot change */
    {CALL(lseek)},                        /* learn its size */

    {CALL(recvmsg)},         /* orders, QEMU's requests, and bytes for the guest */
    {CALL(sendmsg)},         /* notices, replies, and bytes from the guest */
    {CALL(read)},            /* QEMU's ports and its last words */
    {CALL(write)},           /* interrupt the guest; name a broken invariant */
    {CALL(shutdown)},        /* pass on a half-close */
    {CALL(close)},           /* end a connection */
    {CALL(poll)},            /* sleep until there is work; tell a close from a half-close */
    {CALL(restart_syscall)}, /* sleep on, after SIGSTOP and SIGCONT */
    {CALL(epoll_wait)},      /* learn which sockets and queues are ready */
    {CALL(epoll_ctl)},       /* watch one */
    {CALL(timerfd_settime)}, /* ask the guest for credit again */

    {CALL(mmap), MASKED(2, PROT_EXEC, 0)}, /* the kernel, and malloc; never code */
    {CALL(munmap)},                        /* free */
    {CALL(brk)},                           /* malloc */
    {CALL(exit_group)},                    /* stop */

#ifdef __SANITIZE_ADDRESS__
    {CALL(sigaltstack)}, /* ASan, before each call that does not return */
    {CALL(madvise)},     /* ASan's allocator */
#endif
};

const struct rule_table back_end_rules = {"jail_back_end_filter", SCMP_ACT_KILL_PROCESS, back_end,
                                          COUNT_OF(back_end)};

/* clang-format off */
static const struct rule qemu[] = {
    /* Start, and add QEMU's own filter, which forbids another start. */
    {CALL(execveat)}, {CALL(seccomp)}, {CALL(prctl), WHERE(0, PR_SET_NO_NEW_PRIVS)},
    {CALL(arch_prctl)}, {CALL(set_tid_address)}, {CALL(set_robust_list)}, {CALL(rseq)},

    /* Files, as far as Landlock lets them be opened. None can be made, removed or changed. */
    {CALL(openat), MASKED(2, O_TRUNC, 0)}, {CALL(close)}, {CALL(lseek)}, {CALL(read)},
    {CALL(readv)}, {CALL(pread64)}, {CALL(write)}, {CALL(writev)}, {CALL(fstat)},
    {CALL(newfstatat)}, {CALL(fstatfs)}, {CALL(access)}, {CALL(readlink)}, {CALL(getcwd)},
    {CALL(fcntl), WHERE(1, F_GETFD)}, {CALL(fcntl), WHERE(1, F_SETFD)},
    {CALL(fcntl), WHERE(1, F_GETFL)}, {CALL(fcntl), WHERE(1, F_SETFL)},
    {CALL(fcntl), WHERE(1, F_DUPFD_CLOEXEC)}, {CALL(dup)},

    /* Memory. The emulator makes code. */
    {CALL(brk)}, {CALL(mmap)}, {CALL(mprotect)}, {CALL(mremap)}, {CALL(munmap)}, {CALL(madvise)},

    /* Threads, but no process. Signals to itself alone. */
    {CALL(clone), MASKED(0, CLONE_THREAD, CLONE_THREAD)}, {CALL(futex)}, {CALL(membarrier)},
    {CALL(sched_yield)}, {CALL(sched_getaffinity)}, {CALL(prctl), WHERE(0, PR_SET_NAME)},
    {CALL(tgkill), WHERE(0, JAIL_OWN_PID)}, {CALL(rt_sigaction)}, {CALL(rt_sigprocmask)},
    {CALL(rt_sigreturn)}, {CALL(rt_sigtimedwait)}, {CALL(rt_sigpending)}, {CALL(sigaltstack)},
    {CALL(signalfd4)}, {CALL(exit)}, {CALL(exit_group)},

    /* Its event loop and clocks. */
    {CALL(eventfd2)}, {CALL(poll)}, {CALL(ppoll)}, {CALL(epoll_create1)}, {CALL(epoll_ctl)},
    {CALL(epoll_wait)}, {CALL(restart_syscall)}, {CALL(clock_gettime)}, {CALL(gettimeofday)},
    {CALL(clock_nanosleep)}, {CALL(prctl), WHERE(0, PR_SET_TIMERSLACK)},

    /* The one socket that it was given. It can make no other. */
    {CALL(sendmsg)}, {CALL(recvmsg)}, {CALL(getsockname)}, {CALL(getpeername)},
    {CALL(getsockopt)}, {CALL(shutdown)},

    /* KVM, and no other device. */
    {CALL(ioctl), MASKED(1, _IOC_TYPEMASK << _IOC_TYPESHIFT, KVMIO << _IOC_TYPESHIFT)},

    /* Facts about itself. */
    {CALL(getpid)}, {CALL(gettid)}, {CALL(getuid)}, {CALL(geteuid)}, {CALL(getgid)},
    {CALL(getegid)}, {CALL(prlimit64), WHERE(0, 0)}, {CALL(getrandom)}, {CALL(uname)},
    {CALL(sysinfo)},
};
/* clang-format on */

/* QEMU and its libraries try many things that they can do without, and differ between builds. */
const struct rule_table qemu_rules = {"jail_qemu_filter", SCMP_ACT_ERRNO(ENOSYS), qemu,
                                      COUNT_OF(qemu)};
