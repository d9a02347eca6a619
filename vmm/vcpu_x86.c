#include "vmm/vcpu.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "guest/abi/machine_x86.h"

/* Some kernels fail a machine's first run with ENOMEM if a signal, even SIGSTOP, lands in it. */
#define ENOMEM_RETRIES 8

/* Where nothing answers, a bus reads as ones and loses what is written. */
#define OPEN_BUS 0xff

static void serve_port(struct monitor *monitor, struct kvm_run *run)
{
    uint8_t *data = (uint8_t *)run + run->io.data_offset;
    if (run->io.direction == KVM_EXIT_IO_IN) {
        memset(data, OPEN_BUS, (size_t)run->io.size * run->io.count);
    } else if (run->io.port == MACHINE_LOG_PORT) {
        for (size_t i = 0; i < run->io.count; i++)
            monitor_log(monitor, data[i * run->io.size]);
    } else if (run->io.port == MACHINE_PANIC_PORT) {
        monitor_stop(monitor, VMM_STOP_PANIC, "the guest's kernel panicked");
    }
}

/* A write to image memory comes here too, and is lost. */
static void serve_mmio(struct monitor *monitor, struct kvm_run *run)
{
    uint64_t offset = run->mmio.phys_addr - MACHINE_VIRTIO_ADDRESS;
    size_t length = size_min(run->mmio.len, sizeof run->mmio.data);
    if (offset >= VIRTIO_MMIO_SIZE) {
        memset(run->mmio.data, OPEN_BUS, length);
    } else if (run->mmio.is_write) {
        struct error error;
        struct span value = span_of(run->mmio.data, length);
        monitor_settle(monitor, virtio_mmio_write(&monitor->mmio, offset, value, &error), &error);
    } else {
        virtio_mmio_read(&monitor->mmio, offset, run->mmio.data, length);
    }
}

static void serve_exit(struct monitor *monitor)
{
    struct kvm_run *run = monitor->machine.run;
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
        monitor_stop(monitor, VMM_STOP_TRIPLE_FAULT, "the guest triple-faulted at %#" PRIx64,
                     machine_position(&monitor->machine));
    case KVM_EXIT_INTERNAL_ERROR:
        monitor_stop(monitor, VMM_STOP_EMULATION_FAILURE,
                     "KVM could not emulate what the guest did at %#" PRIx64 " (suberror %u)",
                     machine_position(&monitor->machine), run->internal.suberror);
    case KVM_EXIT_FAIL_ENTRY:
        monitor_stop(monitor, VMM_STOP_HOST_FAULT,
                     "the processor refused to enter the guest (reason %#llx)",
                     run->fail_entry.hardware_entry_failure_reason);
    default:
        monitor_stop(monitor, VMM_STOP_HOST_FAULT, "KVM stopped the guest for its reason %u",
                     run->exit_reason);
    }
}

void vcpu_run(struct monitor *monitor)
{
    for (unsigned retries = ENOMEM_RETRIES;;) {
        int code = ioctl(monitor->machine.vcpu, KVM_RUN, 0UL) < 0 ? errno : 0;
        pthread_mutex_lock(&monitor->lock);
        if (code == 0)
            serve_exit(monitor);
        else if (code == ENOMEM && retries > 0)
            retries--;
        else if (code != EINTR && code != EAGAIN)
            monitor_stop(monitor, VMM_STOP_HOST_FAULT, "KVM cannot run the guest: %s",
                         strerror(code));
        pthread_mutex_unlock(&monitor->lock);
    }
}
