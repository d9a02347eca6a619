/*
 * Every system call that the jailed VMM may make. This program runs during the build, and writes
 * the compiled filter as C source, so that no launch pays for compiling it.
 */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/kvm.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/base.h"

#define CALL(name) .call = SCMP_SYS(name)
#define MASKED(index, mask, value) .condition = {(index), SCMP_CMP_MASKED_EQ, (mask), (value)}
#define WHERE(index, value) MASKED(index, UINT32_MAX, value)

static const struct rule {
    int call;
    struct scmp_arg_cmp condition;
} rules[] = {
    {CALL(ioctl), WHERE(1, KVM_RUN)},        /* run the guest */
    {CALL(ioctl), WHERE(1, KVM_SIGNAL_MSI)}, /* interrupt it */
    {CALL(ioctl), WHERE(1, KVM_GET_REGS)},   /* say where it stopped */
    {CALL(ioctl), WHERE(1, KVM_SET_REGS)},   /* enter its kernel, which is parsed in the jail */
    {CALL(ioctl), WHERE(1, KVM_SET_USER_MEMORY_REGION)}, /* give it the images, at the start */
    {CALL(fcntl), WHERE(1, F_GET_SEALS)},                /* check that an image cannot change */
    {CALL(lseek)},                                       /* learn an image's size */

    {CALL(recvmsg)},         /* orders, and bytes for the guest */
    {CALL(sendmsg)},         /* notices, and bytes from the guest */
    {CALL(shutdown)},        /* pass on a half-close */
    {CALL(close)},           /* end a connection */
    {CALL(poll)},            /* sleep until there is work; tell a close from a half-close */
    {CALL(restart_syscall)}, /* sleep on, after SIGSTOP and SIGCONT */
    {CALL(epoll_wait)},      /* learn which sockets are ready */
    {CALL(epoll_ctl)},       /* watch a connection */
    {CALL(timerfd_settime)}, /* ask the guest for credit again */

    {CALL(futex), WHERE(1, FUTEX_WAIT_PRIVATE)}, /* the device lock */
    {CALL(futex), WHERE(1, FUTEX_WAKE_PRIVATE)},
    {CALL(mmap), MASKED(2, PROT_EXEC, 0)}, /* images, and malloc; never code */
    {CALL(munmap)},                        /* free */
    {CALL(brk)},                           /* malloc */

    {CALL(write), WHERE(0, STDERR_FILENO)}, /* name a broken invariant to the supervisor */
    {CALL(exit_group)},                     /* stop */

#ifdef __SANITIZE_ADDRESS__
    {CALL(sigaltstack)}, /* ASan, before each call that does not return */
    {CALL(madvise)},     /* ASan's allocator */
#endif
};

static bool compile(FILE *program)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
    bool ok =
        filter && seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) == 0;
    for (size_t i = 0; ok && i < COUNT_OF(rules); i++) {
        unsigned conditions = rules[i].condition.op == SCMP_CMP_MASKED_EQ;
        ok = seccomp_rule_add_exact_array(filter, SCMP_ACT_ALLOW, rules[i].call, conditions,
                                          &rules[i].condition) == 0;
    }
    ok = ok && seccomp_export_bpf(filter, fileno(program)) == 0;
    seccomp_release(filter);
    return ok;
}

int main(int count, char **arguments)
{
    FILE *program = tmpfile();
    if (count != 2 || !program || !compile(program) || !freopen(arguments[1], "w", stdout)) {
        fputs("cannot compile the VMM's seccomp filter\n", stderr);
        return EXIT_FAILURE;
    }
    rewind(program);
    puts("#include \"vmm/jail.h\"\n\nstatic struct sock_filter steps[] = {");
    struct sock_filter step;
    while (fread(&step, sizeof step, 1, program) == 1)
        printf("    {%#x, %u, %u, %#x},\n", step.code, step.jt, step.jf, step.k);
    puts("};\n\nconst struct sock_fprog jail_filter = {COUNT_OF(steps), steps};");
    return fclose(program) == 0 && fclose(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
