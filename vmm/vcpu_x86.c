#include "vmm/vcpu.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "guest/abi/linux_x86.h"
#include "vmm/linux_x86.h"

/* Some kernels fail a machine's first run with ENOMEM if a signal, even SIGSTOP, lands in it. */
#define ENOMEM_RETRIES 8

/* Where nothing answers, a bus reads as ones and loses what is written. */
#define OPEN_BUS 0xff

static bool is_linux(const struct monitor *monitor)
{
    return monitor->vm.shape.guest == VMM_GUEST_LINUX;
}

static _Noreturn void stop_for_panic(struct monitor *monitor)
{
    monitor_stop(monitor, VMM_STOP_PANIC, "the guest's kernel panicked");
}

static void serve_port(struct monitor *monitor, struct kvm_run *run)
{
    uint8_t *data = (uint8_t *)run + run->io.data_offset;
    if (run->io.direction == KVM_EXIT_IO_IN) {
        memset(data, OPEN_BUS, (size_t)run->io.size * run->io.count);
    } else if (run->io.port == MACHINE_LOG_PORT) {
        for (size_t i = 0; i < run->io.count; i++)
            monitor_log(monitor, data[i * run->io.size]);
    } else if (run->io.port == MACHINE_PANIC_PORT) {
        stop_for_panic(monitor);
    }
}

/*
 * Without ACPI, Linux powers off by halting for ever, which KVM does not report. But just before,
 * as before a restart, it takes the interrupt of its only device apart.
 */
static void serve_ioapic(struct monitor *monitor, struct kvm_run *run, uint64_t offset)
{
    struct ioapic *ioapic = &monitor->vm.ioapic;
    size_t length = size_min(run->mmio.len, sizeof run->mmio.data);
    uint64_t value = 0;
    if (!run->mmio.is_write) {
        value = ioapic_read(ioapic, offset);
        memcpy(run->mmio.data, &value, length);
        return;
    }
    memcpy(&value, run->mmio.data, length);
    ioapic_write(ioapic, offset, (uint32_t)value);
    if (ioapic->dismantled)
        monitor_stop(monitor, VMM_STOP_POWER_OFF, "the guest's kernel powered off or restarted");
    struct error error;
    if (!vm_settle_ioapic(&monitor->vm, &error))
        monitor_stop(monitor, VMM_STOP_HOST_FAULT, "%s", error.text);
}

/* A write to image memory comes here too, and is lost. */
static void serve_mmio(struct monitor *monitor, struct kvm_run *run)
{
    uint64_t offset = run->mmio.phys_addr - MACHINE_VIRTIO_ADDRESS;
    size_t length = size_min(run->mmio.len, sizeof run->mmio.data);
    uint64_t ioapic_offset = run->mmio.phys_addr - LINUX_IOAPIC_ADDRESS;
    if (ioapic_offset < IOAPIC_SIZE && is_linux(monitor)) {
        serve_ioapic(monitor, run, ioapic_offset);
    } else if (offset >= VIRTIO_MMIO_SIZE) {
        memset(run->mmio.data, OPEN_BUS, length);
    } else if (run->mmio.is_write) {
        struct error error;
        struct span value = span_of(run->mmio.data, length);
        monitor_settle(monitor, virtio_mmio_write(&monitor->mmio, offset, value, &error), &error);
    } else {
        virtio_mmio_read(&monitor->mmio, offset, run->mmio.data, length);
    }
}

static void serve_exit(struct monitor *monitor, const struct vcpu *vcpu)
{
    struct kvm_run *run = vcpu->run;
    switch (run->exit_reason) {
    case KVM_EXIT_IO:
        serve_port(monitor, run);
        break;
    case KVM_EXIT_MMIO:
        serve_mmio(monitor, run);
        break;
    case KVM_EXIT_SET_TPR:
        break;
    case KVM_EXIT_SHUTDOWN:
        if (is_linux(monitor) && linux_has_panicked(&monitor->vm.memory))
            stop_for_panic(monitor);
        monitor_stop(monitor, VMM_STOP_TRIPLE_FAULT, "the guest triple-faulted at %#" PRIx64,
                     vm_position(vcpu));
    case KVM_EXIT_INTERNAL_ERROR:
        monitor_stop(monitor, VMM_STOP_EMULATION_FAILURE,
                     "KVM could not emulate what the guest did at %#" PRIx64 " (suberror %u)",
                     vm_position(vcpu), run->internal.suberror);
    case KVM_EXIT_FAIL_ENTRY:
        monitor_stop(monitor, VMM_STOP_HOST_FAULT,
                     "the processor refused to enter the guest (reason %#llx)",
                     run->fail_entry.hardware_entry_failure_reason);
    default:
        monitor_stop(monitor, VMM_STOP_HOST_FAULT, "KVM stopped the guest for its reason %u",
                     run->exit_reason);
    }
}

void vcpu_run(struct monitor *monitor, struct vcpu *vcpu)
{
    for (unsigned retries = ENOMEM_RETRIES;;) {
        int code = ioctl(vcpu->fd, KVM_RUN, 0UL) < 0 ? errno : 0;
        pthread_mutex_lock(&monitor->lock);
        if (code == 0)
            serve_exit(monitor, vcpu);
        else if (code == ENOMEM && retries > 0)
            retries--;
        else if (code == EINTR)
            hold_if_asked(monitor);
        else if (code != EAGAIN)
            monitor_stop(monitor, VMM_STOP_HOST_FAULT, "KVM cannot run the guest: %s",
                         strerror(code));
        pthread_mutex_unlock(&monitor->lock);
    }
}

struct thread_order {
    struct monitor *monitor;
    struct vcpu *vcpu;
};

static void *run_thread(void *argument)
{
    struct thread_order order = *(struct thread_order *)argument;
    order.vcpu->thread = gettid();
    sem_post(&order.monitor->thread_up);
    pthread_mutex_lock(&order.monitor->lock);
    pthread_mutex_unlock(&order.monitor->lock);
    vcpu_run(order.monitor, order.vcpu);
}

bool vcpu_start_others(struct monitor *monitor, struct error *error)
{
    for (unsigned id = 1; id < monitor->vm.shape.cpus; id++) {
        struct thread_order order = {monitor, &monitor->vm.vcpus[id]};
        pthread_t thread;
        errno = pthread_create(&thread, NULL, run_thread, &order);
        if (errno != 0)
            return fail_errno(error, "cannot start a thread for the guest's processor %u", id);
        monitor_await_thread(monitor);
    }
    return true;
}
