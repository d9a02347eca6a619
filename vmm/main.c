/* rvm-vmm: one virtual machine, in a jail. Only a supervisor starts it: see vmm.h. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "vmm/control.h"
#include "vmm/jail.h"
#include "vmm/saved.h"
#include "vmm/vcpu.h"

#define CONTROL STDIN_FILENO

enum setup_file {
    SETUP_KVM,
    SETUP_KERNEL,    /* or a saved machine */
    SETUP_INITRAMFS, /* only for Linux */
    SETUP_FILE_COUNT
};

static bool build(struct monitor *monitor, struct jail *jail, struct error *error)
{
    struct order setup;
    AUTO_ORDER_FILES struct order_files files = {0};
    if (!order_receive(CONTROL, &setup, &files, error))
        return false;
    bool is_saved = setup.kind == ORDER_LOAD;
    bool has_initramfs = setup.guest == VMM_GUEST_LINUX && !is_saved;
    if ((setup.kind != ORDER_SETUP && !is_saved) || setup.version != CONTROL_VERSION ||
        files.count != (has_initramfs ? SETUP_FILE_COUNT : SETUP_INITRAMFS))
        return fail(error, ERROR_INTERNAL, "rvm and rvm-vmm differ in version; install both again");

    struct vm_shape shape = {setup.guest, setup.cpus, setup.memory, is_saved};
    jail->waived = setup.waived;
    if (!jail_enter(jail, setup.supervisor, error) || !monitor_open(monitor, CONTROL, error) ||
        !vm_create(&monitor->vm, files.fds[SETUP_KVM], shape, error))
        return false;
    fd_release(&files.fds[SETUP_KVM]);
    if (is_saved && !saved_load(monitor, files.fds[SETUP_KERNEL], error))
        return false;
    monitor_await_thread(monitor);
    return vcpu_start_others(monitor, error) && jail_seal(jail, error) &&
           (is_saved || vm_load_kernel(&monitor->vm, files.fds[SETUP_KERNEL],
                                       files.fds[SETUP_INITRAMFS], error));
}

static bool prepare(struct monitor *monitor, struct error *error)
{
    monitor->kvm = vmm_kvm_kind();
    struct jail jail = {0};
    if (!build(monitor, &jail, error))
        return false;
    notice_send(CONTROL, (struct notice){VMM_READY, monitor->kvm, jail.in_force}, span_of("", 0));
    if (monitor->saved)
        saved_warm(monitor);
    else
        vm_warm(&monitor->vm);
    return monitor_await_start(monitor, error);
}

int main(void)
{
    static struct monitor monitor;
    struct error error = {0};
    jail_settle_in("rvm-vmm");
    if (prepare(&monitor, &error))
        vcpu_run(&monitor, &monitor.vm.vcpus[0]);

    if (error.system_code == ENOTSOCK)
        fputs("rvm-vmm is a part of rvm, which starts it; use `rvm run`\n", stderr);
    else
        notice_send(CONTROL, (struct notice){.kind = VMM_FAILED}, span_of_string(error.text));
    _exit(EXIT_FAILURE);
}
