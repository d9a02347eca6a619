/*
 * rvm-qemu: stands in for rvm-vmm. It lays out the machine's memory, starts QEMU on it, and serves
 * the vsock device from a jail. Only a supervisor starts it: see vmm/vmm.h.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "vmm/control.h"
#include "vmm/jail.h"
#include "vmm/qemu/front_end.h"
#include "vmm/qemu/tsc_x86.h"

#define CONTROL STDIN_FILENO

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
    struct front_end qemu;
};

static bool receive_files(enum order_kind kind, struct order_files *files, struct error *error)
{
    struct order order;
    if (!order_receive(CONTROL, &order, files, error))
        return false;
    INVARIANT(order.kind == kind);
    return true;
}

static bool lay_out(struct launch *launch, struct error *error)
{
    const struct order *setup = &launch->setup;
    struct order_files images = {0};
    if (!order_receive(CONTROL, &launch->setup, &launch->files, error))
        return false;
    if (setup->kind != ORDER_SETUP || setup->version != CONTROL_VERSION)
        return fail(error, ERROR_INTERNAL,
                    "rvm and rvm-qemu differ in version; install both again");
    return receive_files(ORDER_IMAGES, &images, error) &&
           board_create(&launch->board, setup, &images, error);
}

static bool get_qemu(struct launch *launch, char *const *words, struct error *error)
{
    struct front_end *qemu = &launch->qemu;
    qemu->setup = &launch->setup;
    qemu->board = &launch->board;
    qemu->back_end = &launch->back_end;
    qemu->program = launch->files.fds[SETUP_QEMU];
    if (!back_end_open(&launch->back_end, CONTROL, &launch->board, qemu->pipes, error))
        return false;
    if (!*words)
        return front_end_run(qemu, error);
    AUTO_ORDER_FILES struct order_files helper = {0};
    return receive_files(ORDER_LIBVIRT, &helper, error) &&
           front_end_ask_libvirt(qemu, helper.fds[0], words, error);
}

static bool prepare(struct launch *launch, char *const *words, struct error *error)
{
    struct tsc_sample beginning = tsc_sample();
    struct back_end *back_end = &launch->back_end;
    const struct front_end *qemu = &launch->qemu;
    if (!lay_out(launch, error) || !get_qemu(launch, words, error) ||
        !vhost_user_open(&back_end->vhost, &back_end->vsock.device, &launch->board.memory,
                         qemu->socket, error))
        return false;
    notice_send(CONTROL, (struct notice){.kind = NOTICE_QEMU},
                span_of(&qemu->pid, sizeof qemu->pid));

    bool emulated = launch->setup.backend == VMM_BACKEND_QEMU_TCG;
    enum vmm_kvm kvm = emulated ? VMM_KVM_NONE : vmm_kvm_kind();
    uint32_t tsc_khz = tsc_khz_since(beginning);
    const int *files = launch->files.fds;
    struct jail jail = {.waived = launch->setup.waived};
    if (!jail_enter(&jail, launch->setup.supervisor, error) ||
        !jail_seal_with(&jail, &jail_back_end_filter, error) ||
        !board_load_kernel(&launch->board, files[SETUP_KERNEL], files[SETUP_INITRAMFS], tsc_khz,
                           error))
        return false;
    order_files_release(&launch->files);
    notice_send(CONTROL, (struct notice){VMM_READY, kvm, jail.in_force & qemu->jail},
                span_of("", 0));
    return back_end_await_start(back_end, error);
}

/* Any arguments are those of vmm/libvirt/request.h. */
int main(int count, char **arguments)
{
    static struct launch launch;
    struct error error = {0};
    jail_settle_in("rvm-qemu");
    if (prepare(&launch, &arguments[count > 0], &error))
        back_end_run(&launch.back_end);

    if (error.system_code == ENOTSOCK)
        fputs("rvm-qemu is a part of rvm, which starts it; use `rvm run`\n", stderr);
    else
        notice_send(CONTROL, (struct notice){.kind = VMM_FAILED}, span_of_string(error.text));
    _exit(EXIT_FAILURE);
}
