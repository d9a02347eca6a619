/*
 * rvm-qemu: stands in for rvm-vmm. It lays out the machine's memory, starts QEMU on it, and serves
 * the vsock device from a jail. Only a supervisor starts it: see vmm/vmm.h.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "vmm/control.h"
#include "vmm/qemu/arguments.h"
#include "vmm/qemu/back_end.h"
#include "vmm/qemu/process.h"
#include "vmm/qemu/tsc_x86.h"

#define CONTROL STDIN_FILENO
#define QEMU_SANDBOX "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny"

enum setup_file {
    SETUP_QEMU,
    SETUP_KERNEL,
    SETUP_INITRAMFS,
};

struct launch {
    struct order setup;
    struct order_files files;
    struct board board;
    struct back_end back_end;
    struct jail qemu_jail;
    pid_t qemu;
    int socket; /* to QEMU */
};

static bool lay_out(struct launch *launch, struct error *error)
{
    const struct order *setup = &launch->setup;
    struct order second;
    struct order_files images = {0};
    if (!order_receive(CONTROL, &launch->setup, &launch->files, error))
        return false;
    if (setup->kind != ORDER_SETUP || setup->version != CONTROL_VERSION)
        return fail(error, ERROR_INTERNAL,
                    "rvm and rvm-qemu differ in version; install both again");
    if (!order_receive(CONTROL, &second, &images, error))
        return false;
    INVARIANT(second.kind == ORDER_IMAGES);
    return board_create(&launch->board, setup, &images, error);
}

static bool start_qemu(struct launch *launch, const int pipes[PIPE_COUNT], struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot make a socket for QEMU");
    launch->socket = ends[0];
    AUTO_FD int theirs = ends[1];

    const struct board *board = &launch->board;
    bool emulated = launch->setup.backend == VMM_BACKEND_QEMU_TCG;
    AUTO_FREE char *socket = string_format("fd=%d", theirs);
    struct wiring wiring = {"/proc/self/fd", socket, pipes[PIPE_LOG], pipes[PIPE_PANIC]};
    AUTO_ARGUMENTS struct arguments arguments = {0};
    arguments_add(&arguments, "qemu-system-x86_64");
    arguments_put_frame(&arguments, board, emulated);
    arguments_put_contents(&arguments, board, emulated, &wiring);
    /* Our filter has to allow the exec that starts it. Its own, on top, forbids another. */
    if (jail_has_seccomp()) {
        arguments_add(&arguments, "-sandbox");
        arguments_add(&arguments, QEMU_SANDBOX);
    }

    int own[] = {theirs, wiring.log, wiring.panic, board->ram, board->firmware};
    int kept[COUNT_OF(own) + VMM_MAX_IMAGES];
    memcpy(kept, own, sizeof own);
    memcpy(kept + COUNT_OF(own), board->images, sizeof board->images);
    struct process_setup process = {
        .program = launch->files.fds[SETUP_QEMU],
        .arguments = arguments.items,
        .output = pipes[PIPE_OUTPUT],
        .kept = kept,
        .kept_count = COUNT_OF(own) + board->image_count,
        .uses_kvm = !emulated,
        .supervisor = launch->setup.supervisor,
    };
    launch->qemu_jail.waived = launch->setup.waived;
    launch->qemu = process_start(&process, &launch->qemu_jail, error);
    return launch->qemu > 0;
}

static bool build(struct launch *launch, struct error *error)
{
    int pipes[PIPE_COUNT];
    launch->back_end.control = CONTROL;
    launch->back_end.board = &launch->board;
    if (!lay_out(launch, error) || !back_end_open(&launch->back_end, pipes, error) ||
        !start_qemu(launch, pipes, error))
        return false;
    fd_release(&pipes[PIPE_OUTPUT]);
    return true;
}

static bool prepare(struct launch *launch, struct error *error)
{
    struct tsc_sample beginning = tsc_sample();
    struct back_end *back_end = &launch->back_end;
    if (!build(launch, error))
        return false;
    bool emulated = launch->setup.backend == VMM_BACKEND_QEMU_TCG;
    enum vmm_kvm kvm = emulated ? VMM_KVM_NONE : vmm_kvm_kind();

    struct jail jail = {.waived = launch->setup.waived};
    if (!jail_enter(&jail, launch->setup.supervisor, error) ||
        !back_end_await(back_end, launch->socket, error) ||
        !vhost_user_open(&back_end->vhost, &back_end->vsock.device, &launch->board.memory,
                         launch->socket, error))
        return false;
    notice_send(CONTROL, (struct notice){.kind = NOTICE_QEMU},
                span_of(&launch->qemu, sizeof launch->qemu));

    uint32_t tsc_khz = tsc_khz_since(beginning);
    const int *files = launch->files.fds;
    if (!jail_seal_with(&jail, &jail_back_end_filter, error) ||
        !board_load_kernel(&launch->board, files[SETUP_KERNEL], files[SETUP_INITRAMFS], tsc_khz,
                           error))
        return false;
    order_files_release(&launch->files);
    unsigned layers = jail.in_force & launch->qemu_jail.in_force;
    notice_send(CONTROL, (struct notice){VMM_READY, kvm, layers}, span_of("", 0));
    return back_end_await_start(back_end, error);
}

int main(void)
{
    static struct launch launch;
    struct error error = {0};
    jail_settle_in("rvm-qemu");
    if (prepare(&launch, &error))
        back_end_run(&launch.back_end);

    if (error.system_code == ENOTSOCK)
        fputs("rvm-qemu is a part of rvm, which starts it; use `rvm run`\n", stderr);
    else
        notice_send(CONTROL, (struct notice){.kind = VMM_FAILED}, span_of_string(error.text));
    _exit(EXIT_FAILURE);
}
