/* One KVM virtual machine, as guest/abi describes it. It lasts as long as the VMM. */
#pragma once

#include <linux/kvm.h>
#include <sys/ioctl.h>

#include "devices/guest_memory.h"
#include "vmm/ioapic_x86.h"
#include "vmm/saved_cpu_x86.h"
#include "vmm/vmm.h"

struct vm_shape {
    enum vmm_guest guest;
    unsigned cpus;
    uint64_t memory;
    bool is_saved; /* its RAM and vCPUs are to be loaded, so nothing is readied for a boot */
};

struct vcpu {
    int fd;
    struct kvm_run *run;
    pid_t thread; /* but for the first, which has the main one */
};

struct vm {
    int fd;
    struct vm_shape shape;
    struct vcpu vcpus[VMM_MAX_CPUS]; /* by APIC id; the first boots, and Linux wakes the others */
    struct guest_memory memory;      /* a region's index is its KVM slot; images are read-only */
    uint64_t address_limit;
    uint32_t tsc_khz;
    struct feature_words features;
    struct ioapic ioapic; /* Linux's alone */
};

/* The VM, its empty RAM and its vCPUs, the first of them in 64-bit mode. */
MUST_CHECK bool vm_create(struct vm *vm, int kvm, struct vm_shape shape, struct error *error);

/* Parses a hostile kernel, so it works within the sealed jail. `initramfs` is Linux's alone. */
MUST_CHECK bool vm_load_kernel(struct vm *vm, int kernel, int initramfs, struct error *error);

/* Has the host supply the first RAM now, while nothing waits for it. */
void vm_warm(const struct vm *vm);

MUST_CHECK bool vm_add_images(struct vm *vm, const int *images, size_t count, struct error *error);

/* Tells a new kernel of the machine, its images included. The vCPUs may run after this. */
void vm_describe(struct vm *vm);

/* Raises the virtio device's interrupt. Any thread may call these two, but only one at a time. */
MUST_CHECK bool vm_interrupt(struct vm *vm, struct error *error);

/* Delivers the interrupt that the I/O APIC holds, if it now can. */
MUST_CHECK bool vm_settle_ioapic(struct vm *vm, struct error *error);

/* A stopped vCPU's instruction pointer, or 0 if KVM will not say. */
uint64_t vm_position(const struct vcpu *vcpu);

/* An ioctl whose error names the request. */
#define kvm_call(fd, request, argument, error) \
    (ioctl((fd), (request), (argument)) >= 0 || fail_errno((error), "KVM refused " #request))
