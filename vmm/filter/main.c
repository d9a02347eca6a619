/*
 * Every system call that the jailed VMM may make. This program runs during the build, and writes
 * the compiled filter, and those of qemu.c, as C source, so that no launch pays for compiling them.
 */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/kvm.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vmm/filter/rules.h"
#include "vmm/hold.h"
#include "vmm/jail.h"

static const struct rule vmm[] = {
    {CALL(ioctl), WHERE(1, KVM_RUN)},        /* run the guest */
    {CALL(ioctl), WHERE(1, KVM_SIGNAL_MSI)}, /* interrupt it */
    {CALL(ioctl), WHERE(1, KVM_GET_REGS)},   /* say where it stopped */
    {CALL(ioctl), WHERE(1, KVM_SET_REGS)},   /* enter its kernel, which is parsed in the jail */
    {CALL(ioctl), WHERE(1, KVM_SET_USER_MEMORY_REGION)}, /* give it the images, at the start */
    {CALL(fcntl), WHERE(1, F_GET_SEALS)},                /* check that an image cannot change */
    {CALL(lseek)},                                       /* learn an image's size */

    /* get its own vCPUs out of KVM, to save the machine */
    {CALL(tgkill), WHERE(0, JAIL_OWN_PID), AND(2, HOLD_SIGNAL)},
    {CALL(rt_sigreturn)},
    {CALL(ioctl), WHERE(1, KVM_GET_MP_STATE)}, /* read their state; none of it can be set */
    {CALL(ioctl), WHERE(1, KVM_GET_SREGS)},
    {CALL(ioctl), WHERE(1, KVM_GET_XSAVE)},
    {CALL(ioctl), WHERE(1, KVM_GET_XCRS)},
    {CALL(ioctl), WHERE(1, KVM_GET_DEBUGREGS)},
    {CALL(ioctl), WHERE(1, KVM_GET_MSRS)},
    {CALL(ioctl), WHERE(1, KVM_GET_LAPIC)},
    {CALL(ioctl), WHERE(1, KVM_GET_VCPU_EVENTS)},
    {CALL(ioctl), WHERE(1, KVM_GET_CLOCK)},
    {CALL(pwrite64)}, /* write it to the supervisor's memory, the only file that we are given */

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

static const struct rule_table vmm_rules = {"jail_filter", SCMP_ACT_KILL_PROCESS, vmm,
                                            COUNT_OF(vmm)};

static bool compile(const struct rule_table *table, FILE *program)
{
    scmp_filter_ctx filter = seccomp_init(table->otherwise);
    bool ok =
        filter && seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) == 0;
    for (size_t i = 0; ok && i < table->count; i++) {
        const struct rule *rule = &table->rules[i];
        unsigned count = 0;
        while (count < COUNT_OF(rule->conditions) && rule->conditions[count].op)
            count++;
        ok = seccomp_rule_add_exact_array(filter, SCMP_ACT_ALLOW, rule->call, count,
                                          rule->conditions) == 0;
    }
    ok = ok && seccomp_export_bpf(filter, fileno(program)) == 0;
    seccomp_release(filter);
    return ok;
}

static bool put_filter(const struct rule_table *table)
{
    FILE *program = tmpfile();
    if (!program)
        return false;
    bool compiled = compile(table, program);
    rewind(program);
    printf("\nstatic struct sock_filter %s_steps[] = {\n", table->name);
    struct sock_filter step;
    while (fread(&step, sizeof step, 1, program) == 1)
        printf("    {%#x, %u, %u, %#x},\n", step.code, step.jt, step.jf, step.k);
    printf("};\nconst struct sock_fprog %s = {COUNT_OF(%s_steps), %s_steps};\n", table->name,
           table->name, table->name);
    return fclose(program) == 0 && compiled;
}

int main(int count, char **arguments)
{
    if (count == 2 && freopen(arguments[1], "w", stdout) && puts("#include \"vmm/jail.h\"") >= 0 &&
        put_filter(&vmm_rules) && put_filter(&back_end_rules) && put_filter(&qemu_rules) &&
        fclose(stdout) == 0)
        return EXIT_SUCCESS;
    fputs("cannot compile the seccomp filters\n", stderr);
    return EXIT_FAILURE;
}
