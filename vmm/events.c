/* What the supervisor accepts from its VMM, which may have fallen to the guest. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/clock.h"
#include "vmm/control.h"

/* Before it is ready, a VMM reads what a guest may have made: a kernel, or a saved machine. */
#define BUILDING_TIME (120 * SECOND)

const char *vmm_kvm_name(enum vmm_kvm kvm)
{
    static const char *const names[VMM_KVM_COUNT] = {"vmx", "svm", "pvm", "emulated"};
    INVARIANT(kvm < VMM_KVM_COUNT);
    return names[kvm];
}

const char *vmm_guest_name(enum vmm_guest guest)
{
    static const char *const names[VMM_GUEST_COUNT] = {"micro", "linux"};
    INVARIANT(guest < VMM_GUEST_COUNT);
    return names[guest];
}

const char *vmm_stop_name(enum vmm_stop stop)
{
    static const char *const names[VMM_STOP_COUNT] = {
        "panic", "triple_fault", "emulation_failure", "driver_fault", "host_fault", "power_off"};
    INVARIANT(stop < VMM_STOP_COUNT);
    return names[stop];
}

static void describe_death(struct vmm *vmm, struct vmm_event *event)
{
    /*
     * A process that is already ending keeps its status. One that only hung up must not stall us.
     */
    vmm_kill(vmm);
    siginfo_t ending = {0};
    TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)vmm->pidfd, &ending, WEXITED | WNOWAIT));

    if (ending.si_code == CLD_KILLED || ending.si_code == CLD_DUMPED)
        snprintf(event->text, sizeof event->text, "the VMM died of signal %d (%s)",
                 ending.si_status, strsignal(ending.si_status));
    else
        snprintf(event->text, sizeof event->text, "the VMM ended without saying why");
    event->length = strlen(event->text);
    event->kind = vmm->started ? VMM_STOPPED : VMM_FAILED;
    event->stop = VMM_STOP_HOST_FAULT;
}

static bool jail_is_enough(const struct vmm *vmm, uint32_t jail)
{
    return (jail & ~JAIL_ALL) == 0 && (JAIL_REQUIRED & ~(jail | vmm->waived)) == 0;
}

/* Believed, since it comes before rvm-qemu has read anything of the container's. */
static bool adopt_qemu(struct vmm *vmm, const struct vmm_event *event)
{
    pid_t pid;
    if (vmm->backend == VMM_BACKEND_KVM || vmm->qemu || event->length != sizeof pid)
        return false;
    memcpy(&pid, event->text, sizeof pid);
    vmm->qemu_pidfd = pidfd_open(pid, 0);
    vmm->qemu = vmm->qemu_pidfd < 0 ? 0 : pid;
    return vmm->qemu != 0;
}

/* Every notice that the VMM may send, and when. */
static bool admit(struct vmm *vmm, struct notice notice, struct vmm_event *event)
{
    switch (notice.kind) {
    case NOTICE_QEMU:
        return adopt_qemu(vmm, event);
    case VMM_READY:
        if (vmm->ready || notice.detail >= VMM_KVM_COUNT || !jail_is_enough(vmm, notice.jail))
            return false;
        if ((notice.detail == VMM_KVM_NONE) != (vmm->backend == VMM_BACKEND_QEMU_TCG) ||
            (vmm->backend != VMM_BACKEND_KVM && !vmm->qemu))
            return false;
        vmm->ready = true;
        event->kvm = notice.detail;
        event->jail = notice.jail;
        return true;
    case VMM_FAILED:
        return true;
    case VMM_WANTS_SOCKET:
        if (!vmm->started || vmm->spare_sockets == 0)
            return false;
        vmm->spare_sockets--;
        return true;
    case VMM_LOG:
        vmm->logged += event->length;
        return vmm->started && event->length > 0 && vmm->logged <= VMM_MAX_LOG;
    case VMM_STOPPED:
        event->stop = notice.detail;
        return vmm->started && notice.detail < VMM_STOP_COUNT;
    case VMM_SAVED:
        event->saved_size = (uint64_t)notice.detail * VMM_SAVED_UNIT;
        return TAKE(vmm->saving) && notice.detail > 0;
    case VMM_NOT_SAVED:
        return TAKE(vmm->saving);
    default:
        return false;
    }
}

static bool await_building(const struct vmm *vmm, struct error *error)
{
    struct pollfd control = {.fd = vmm->control, .events = POLLIN};
    return TEMP_FAILURE_RETRY(poll(&control, 1, (int)(BUILDING_TIME / MILLISECOND))) != 0 ||
           fail(error, ERROR_TARGET, "the VMM did not build the machine in %d seconds",
                (int)(BUILDING_TIME / SECOND));
}

bool vmm_next_event(struct vmm *vmm, enum vmm_waiting waiting, struct vmm_event *event,
                    struct error *error)
{
    *event = (struct vmm_event){.kind = VMM_NOTHING};
    if (waiting == VMM_WAIT && !vmm->ready && !await_building(vmm, error))
        return false;
    char packet[sizeof(struct notice) + VMM_MAX_TEXT + 1];
    ssize_t length;
    /* A VMM that ends with orders unread causes one ECONNRESET, ahead of its last notices. */
    do {
        length = recv(vmm->control, packet, sizeof packet, waiting == VMM_POLL ? MSG_DONTWAIT : 0);
    } while (length < 0 && (errno == EINTR || errno == ECONNRESET));
    if (length < 0)
        return errno == EAGAIN || fail_errno(error, "cannot read from the VMM");
    if (length == 0) {
        describe_death(vmm, event);
        return true;
    }

    struct reader reader = reader_of(span_of(packet, (size_t)length));
    struct notice notice = {0};
    reader_copy(&reader, &notice, sizeof notice);
    event->length = size_min(reader.rest.length, VMM_MAX_TEXT);
    reader_copy(&reader, event->text, event->length);
    /* The packet is quoted because a crash's last words come this way too. */
    if (!reader_done(&reader) || !admit(vmm, notice, event))
        return fail(error, ERROR_INTERNAL, "the VMM broke its protocol, saying '%.*s'", (int)length,
                    packet);
    event->kind = notice.kind;
    return notice.kind != NOTICE_QEMU || vmm_next_event(vmm, waiting, event, error);
}
