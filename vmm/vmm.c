/* The VMM as a process: starting it, giving it orders and ending it. */
#include "vmm/vmm.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "devices/vsock_credit.h"
#include "support/companion.h"
#include "support/cores.h"
#include "vmm/control.h"
#include "vmm/libvirt/request.h"

static bool start_program(pid_t *pid, int binary, const char **arguments, int control,
                          struct error *error)
{
    /* The control socket is about to replace the standard descriptors, which `binary` may be. */
    AUTO_FD int program = fcntl(binary, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (program < 0)
        return fail_errno(error, "cannot run %s", arguments[0]);
    posix_spawn_file_actions_t actions;
    INVARIANT(posix_spawn_file_actions_init(&actions) == 0);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        INVARIANT(posix_spawn_file_actions_adddup2(&actions, control, fd) == 0);
    return companion_start(pid, program, arguments, &actions, error);
}

static bool spawn(struct vmm *vmm, const struct vmm_setup *setup, int control, struct error *error)
{
    const char *name = setup->backend == VMM_BACKEND_KVM ? "rvm-vmm" : "rvm-qemu";
    const struct vmm_libvirt *libvirt = setup->libvirt;
    AUTO_STRING_LIST struct string_list arguments = {0};
    string_list_add(&arguments, name);
    if (libvirt)
        libvirt_request(&arguments, libvirt->uri, libvirt->id, libvirt->title);
    string_list_add(&arguments, NULL);

    pid_t pid = 0;
    struct cores_hold hold = cores_hold();
    bool started = start_program(&pid, setup->binary, arguments.items, control, error);
    cores_let_go(&hold, started ? pid : 0);
    if (!started)
        return false;
    vmm->pidfd = companion_watch(pid, name, error);
    if (vmm->pidfd < 0)
        return false;
    vmm->pid = pid;
    return true;
}

static bool send_qemu_orders(int control, const struct vmm_setup *setup, struct error *error)
{
    struct order images = {.kind = ORDER_IMAGES};
    struct order libvirt = {.kind = ORDER_LIBVIRT};
    return order_send(control, images, setup->images, setup->image_count, error) &&
           (!setup->libvirt || order_send(control, libvirt, &setup->libvirt->helper, 1, error));
}

static bool send_setup(int control, const struct vmm_setup *setup, int kvm, struct error *error)
{
    bool is_linux = setup->guest == VMM_GUEST_LINUX;
    struct order order = {
        .kind = setup->is_saved ? ORDER_LOAD : ORDER_SETUP,
        .version = CONTROL_VERSION,
        .memory = setup->memory,
        .waived = setup->waived,
        .supervisor = getpid(),
        .guest = setup->guest,
        .cpus = is_linux ? setup->cpus : 1,
        .backend = setup->backend,
    };
    bool with_qemu = setup->backend != VMM_BACKEND_KVM;
    int files[] = {with_qemu ? setup->qemu : kvm, setup->kernel, setup->initramfs};
    size_t count = is_linux && !setup->is_saved ? COUNT_OF(files) : COUNT_OF(files) - 1;
    return order_send(control, order, files, count, error) &&
           (!with_qemu || send_qemu_orders(control, setup, error));
}

bool vmm_spawn(struct vmm *vmm, const struct vmm_setup *setup, struct error *error)
{
    INVARIANT(vmm->pid == 0 && (setup->waived & ~(unsigned)JAIL_WAIVABLE) == 0);
    if (setup->memory < VMM_MIN_MEMORY || setup->memory > VMM_MAX_MEMORY ||
        setup->memory % (2 * MIB) != 0)
        return fail(error, ERROR_USAGE,
                    "a machine cannot have %" PRIu64 " bytes of memory; give a multiple of 2 MiB "
                    "from %zu MiB to %zu GiB",
                    setup->memory, VMM_MIN_MEMORY / MIB, VMM_MAX_MEMORY / GIB);
    bool emulated = setup->backend == VMM_BACKEND_QEMU_TCG;
    AUTO_FD int kvm = emulated ? -1 : vmm_open_kvm(error);
    if (!emulated && kvm < 0)
        return false;

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot make the VMM's control socket");
    AUTO_FD int ours = ends[0];
    AUTO_FD int theirs = ends[1];
    if (!spawn(vmm, setup, theirs, error))
        return false;
    vmm->control = fd_take(&ours);
    vmm->backend = setup->backend;
    vmm->waived = setup->waived;
    /* Only now, since the VMM starts its threads on this order: see cores_let_go. */
    if (send_setup(vmm->control, setup, kvm, error))
        return true;
    vmm_release(vmm);
    return false;
}

int vmm_offer_socket(struct vmm *vmm, struct error *error)
{
    INVARIANT(vmm->pid != 0 && vmm->spare_sockets < VMM_MAX_SPARE_SOCKETS);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0) {
        error_set_errno(error, "cannot make a socket for the guest");
        return -1;
    }
    AUTO_FD int ours = ends[0];
    AUTO_FD int theirs = ends[1];
    if (vmm->expects_bulk)
        setsockopt(theirs, SOL_SOCKET, SO_SNDBUF, &(int){VSOCK_WINDOW}, sizeof(int));
    if (!order_send(vmm->control, (struct order){.kind = ORDER_SOCKET}, &theirs, 1, error))
        return -1;
    vmm->spare_sockets++;
    return fd_take(&ours);
}

bool vmm_send_images(struct vmm *vmm, const int *images, size_t count, struct error *error)
{
    INVARIANT(vmm->backend == VMM_BACKEND_KVM && !vmm->started && !vmm->has_images);
    vmm->has_images = true;
    return order_send(vmm->control, (struct order){.kind = ORDER_IMAGES}, images, count, error);
}

bool vmm_start(struct vmm *vmm, const int *images, size_t count, struct error *error)
{
    INVARIANT(vmm->ready && !vmm->started);
    vmm->started = true;
    return order_send(vmm->control, (struct order){.kind = ORDER_START}, images,
                      vmm->has_images ? 0 : count, error);
}

static void pause_process(int pidfd)
{
    siginfo_t change;
    if (pidfd_send_signal(pidfd, SIGSTOP, NULL, 0) == 0)
        TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)pidfd, &change, WSTOPPED | WEXITED | WNOWAIT));
}

void vmm_pause(struct vmm *vmm)
{
    if (vmm->qemu)
        pause_process(vmm->qemu_pidfd);
    pause_process(vmm->pidfd);
}

void vmm_resume(struct vmm *vmm)
{
    pidfd_send_signal(vmm->pidfd, SIGCONT, NULL, 0);
    if (vmm->qemu)
        pidfd_send_signal(vmm->qemu_pidfd, SIGCONT, NULL, 0);
}

bool vmm_save(struct vmm *vmm, int file, struct error *error)
{
    INVARIANT(vmm->started && !vmm->saving);
    vmm->saving = order_send(vmm->control, (struct order){.kind = ORDER_SAVE}, &file, 1, error);
    return vmm->saving;
}

/*
 * What rvm-qemu starts is a child of ours in its group, even before it has told us of it. The
 * group's number is safe to use until its leader is reaped.
 */
void vmm_kill(struct vmm *vmm)
{
    if (vmm->pid != 0)
        pidfd_send_signal(vmm->pidfd, SIGKILL, NULL, 0);
    if (vmm->pid != 0 && vmm->backend != VMM_BACKEND_KVM)
        kill(-vmm->pid, SIGKILL);
    if (vmm->qemu)
        pidfd_send_signal(vmm->qemu_pidfd, SIGKILL, NULL, 0);
}

void vmm_release(struct vmm *vmm)
{
    if (vmm->pid == 0)
        return;
    vmm_kill(vmm);
    siginfo_t ending;
    TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)vmm->pidfd, &ending, WEXITED));
    if (vmm->backend != VMM_BACKEND_KVM)
        TEMP_FAILURE_RETRY(waitid(P_PGID, (id_t)vmm->pid, &ending, WEXITED));
    if (vmm->qemu) {
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){vmm->qemu_pidfd, POLLIN, 0}, 1, -1));
        fd_release(&vmm->qemu_pidfd);
    }
    fd_release(&vmm->pidfd);
    fd_release(&vmm->control);
    *vmm = (struct vmm){0};
}
