#include "vmm/hold.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "vmm/control.h"
#include "vmm/monitor.h"
#include "vmm/saved.h"

static void only_interrupt(int signal_number)
{
    (void)signal_number;
}

void hold_prepare(struct hold *hold)
{
    hold->process = getpid();
    struct sigaction action = {.sa_handler = only_interrupt, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaddset(&action.sa_mask, HOLD_SIGNAL);
    INVARIANT(sigaction(HOLD_SIGNAL, &action, NULL) == 0);
    INVARIANT(sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL) == 0);
}

/* The signal reaches a vCPU that is in KVM, and the flag one that is about to enter. */
void hold_ask(struct monitor *monitor, int file)
{
    struct hold *hold = &monitor->hold;
    INVARIANT(!hold->asked);
    hold->asked = true;
    hold->file = file;
    for (unsigned id = 0; id < monitor->vm.shape.cpus; id++) {
        const struct vcpu *vcpu = &monitor->vm.vcpus[id];
        __atomic_store_n(&vcpu->run->immediate_exit, 1, __ATOMIC_SEQ_CST);
        INVARIANT(tgkill(hold->process, id == 0 ? hold->process : vcpu->thread, HOLD_SIGNAL) == 0);
    }
}

static void save(struct monitor *monitor)
{
    struct error error;
    uint64_t size = saved_write(monitor, monitor->hold.file, &error);
    fd_release(&monitor->hold.file);
    struct notice notice = {
        .kind = size ? VMM_SAVED : VMM_NOT_SAVED,
        .detail = (uint32_t)(size / VMM_SAVED_UNIT),
    };
    notice_send(monitor->control, notice, span_of_string(size ? "" : error.text));
}

/* A condition variable would need a kind of futex call that the jail does not allow. */
static void await_release(struct monitor *monitor)
{
    uint32_t *round = &monitor->hold.round;
    for (uint32_t ours = *round; *round == ours;) {
        pthread_mutex_unlock(&monitor->lock);
        syscall(SYS_futex, round, FUTEX_WAIT_PRIVATE, ours, NULL);
        pthread_mutex_lock(&monitor->lock);
    }
}

static void release(struct monitor *monitor)
{
    struct hold *hold = &monitor->hold;
    for (unsigned id = 0; id < monitor->vm.shape.cpus; id++)
        monitor->vm.vcpus[id].run->immediate_exit = 0;
    hold->asked = false;
    hold->arrived = 0;
    hold->round++;
    syscall(SYS_futex, &hold->round, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void hold_if_asked(struct monitor *monitor)
{
    if (!monitor->hold.asked)
        return;
    if (++monitor->hold.arrived < monitor->vm.shape.cpus) {
        await_release(monitor);
        return;
    }
    save(monitor);
    release(monitor);
}
