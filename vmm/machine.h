/* One KVM virtual machine, as guest/abi/machine_x86.h describes it. It lasts as long as the VMM. */
#pragma once

#include <linux/kvm.h>
#include <sys/ioctl.h>

#include "devices/guest_memory.h"
#include "vmm/vmm.h"

struct machine {
    int vm;
    int vcpu;
    struct kvm_run *run;
    struct guest_memory memory; /* a region's index is its KVM slot; images are read-only */
    uint64_t address_limit;
    uint32_t tsc_khz;
};

/* All but the images: RAM with the kernel in it, and a vCPU at the kernel's entry point. */
MUST_CHECK bool machine_create(struct machine *machine, int kvm, uint64_t memory, int kernel,
                               struct error *error);

/* Has the host supply the first RAM now, while nothing waits for it. */
void machine_warm(const struct machine *machine);

/* Adds the images and writes the device tree. The vCPU may run after this. */
MUST_CHECK bool machine_finish(struct machine *machine, const int *images, size_t count,
                               struct error *error);

/* Raises the virtio device's interrupt. Any thread may call it. */
MUST_CHECK bool machine_interrupt(const struct machine *machine, struct error *error);

/* The stopped vCPU's instruction pointer, or 0 if KVM will not say. */
uint64_t machine_position(const struct machine *machine);

/* An ioctl whose error names the request. */
#define kvm_call(fd, request, argument, error) \
    (ioctl((fd), (request), (argument)) >= 0 || fail_errno((error), "KVM refused " #request))
