#include "vmm/machine.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "guest/abi/linux_x86.h"
#include "vmm/cpu_x86.h"
#include "vmm/layout_x86.h"
#include "vmm/mapping.h"
#include "vmm/topology_x86.h"

_Static_assert(VMM_MAX_CPUS == LINUX_MAX_CPUS, "only Linux has more than one");

/* Three pages in the hole, which Intel's KVM may need for itself. */
#define TSS_ADDRESS 0xfffbd000UL

static bool add_slot(struct machine *machine, size_t index, struct error *error)
{
    struct guest_region region = machine->memory.regions[index];
    if (region.address + region.size > machine->address_limit)
        return fail(error, ERROR_TARGET,
                    "the guest's memory and images reach beyond this processor's addresses; ask "
                    "for less memory");
    struct kvm_userspace_memory_region slot = {
        .slot = (uint32_t)index,
        .flags = region.access == GUEST_READ ? KVM_MEM_READONLY : 0,
        .guest_phys_addr = region.address,
        .memory_size = region.size,
        .userspace_addr = (uintptr_t)region.host,
    };
    return kvm_call(machine->vm, KVM_SET_USER_MEMORY_REGION, &slot, error);
}

static bool add_ram(struct machine *machine, uint64_t size, struct error *error)
{
    uint8_t *ram = mapping_new_ram(size, error);
    if (!ram)
        return false;
    layout_add_ram(&machine->memory, ram, size);
    return add_slot(machine, 0, error) &&
           (machine->memory.count == 1 || add_slot(machine, 1, error));
}

static bool add_image(struct machine *machine, int image, struct error *error)
{
    return layout_add_image(&machine->memory, machine->shape.guest, image, error) &&
           add_slot(machine, machine->memory.count - 1, error);
}

static bool create_vm(struct machine *machine, int kvm, struct error *error)
{
    machine->vm = (int)TEMP_FAILURE_RETRY(ioctl(kvm, KVM_CREATE_VM, 0UL));
    if (machine->vm < 0) {
        error_set_errno(error, "KVM cannot make a virtual machine");
        return fail_advising(error, "stop any other hypervisor, and see the kernel's log");
    }
    /* Only the local APICs: KVM's PIC and I/O APIC are slow to make and to destroy. */
    struct kvm_enable_cap split = {.cap = KVM_CAP_SPLIT_IRQCHIP};
    return kvm_call(machine->vm, KVM_SET_TSS_ADDR, TSS_ADDRESS, error) &&
           kvm_call(machine->vm, KVM_ENABLE_CAP, &split, error);
}

static bool create_vcpu(struct machine *machine, int kvm, unsigned id,
                        struct cpu_features *features, struct error *error)
{
    struct vcpu *vcpu = &machine->vcpus[id];
    vcpu->fd = ioctl(machine->vm, KVM_CREATE_VCPU, (unsigned long)id);
    if (vcpu->fd < 0)
        return fail_errno(error, "KVM cannot make a processor");

    int size = ioctl(kvm, KVM_GET_VCPU_MMAP_SIZE, 0UL);
    vcpu->run = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, vcpu->fd, 0);
    if (vcpu->run == MAP_FAILED)
        return fail_errno(error, "cannot map the processor's shared state");

    topology_apply(features, id, machine->shape.cpus);
    return cpu_set_features(vcpu->fd, features, error) &&
           (machine->shape.guest != VMM_GUEST_LINUX || cpu_act_as_firmware(vcpu->fd, error));
}

static bool learn_tsc_rate(struct machine *machine, struct error *error)
{
    int tsc_khz = ioctl(machine->vcpus[0].fd, KVM_GET_TSC_KHZ, 0UL);
    if (tsc_khz <= 0)
        return fail(error, ERROR_TARGET, "KVM does not know the rate of this host's TSC");
    machine->tsc_khz = (uint32_t)tsc_khz;
    return true;
}

bool machine_create(struct machine *machine, int kvm, struct machine_shape shape,
                    struct error *error)
{
    INVARIANT(shape.guest < VMM_GUEST_COUNT && shape.cpus >= 1 && shape.cpus <= VMM_MAX_CPUS);
    struct cpu_features features;
    if (!cpu_choose_features(kvm, shape.guest, &features, error))
        return false;
    *machine = (struct machine){
        .shape = shape,
        .address_limit = size_min(MACHINE_ADDRESS_LIMIT, cpu_address_limit(&features)),
        .features = feature_words_offered(&features),
    };
    ioapic_reset(&machine->ioapic);
    if (!create_vm(machine, kvm, error) || !add_ram(machine, shape.memory, error))
        return false;
    for (unsigned id = 0; id < shape.cpus; id++) {
        if (!create_vcpu(machine, kvm, id, &features, error))
            return false;
    }
    return learn_tsc_rate(machine, error) &&
           (shape.is_saved || cpu_prepare_boot(machine->vcpus[0].fd, &machine->memory, error));
}

bool machine_load_kernel(struct machine *machine, int kernel, int initramfs, struct error *error)
{
    uint64_t entry;
    return layout_load_kernel(&machine->memory, machine->shape.guest, kernel, initramfs, &entry,
                              error) &&
           cpu_set_entry(machine->vcpus[0].fd, entry, error);
}

void machine_warm(const struct machine *machine)
{
    size_t size = size_min(MACHINE_WARM_RAM, machine->shape.memory);
    volatile uint8_t *ram = guest_memory_at(&machine->memory, 0, size, GUEST_WRITE);
    for (size_t offset = 0; offset < size; offset += HUGE_PAGE)
        __atomic_fetch_or(&ram[offset], 0, __ATOMIC_RELAXED); /* a write that changes nothing */
}

bool machine_add_images(struct machine *machine, const int *images, size_t count,
                        struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (!add_image(machine, images[i], error))
            return false;
    }
    return true;
}

void machine_describe(struct machine *machine)
{
    layout_describe(&machine->memory, machine->shape.guest, machine->shape.cpus, machine->tsc_khz);
}

static bool deliver(const struct machine *machine, struct apic_message content, struct error *error)
{
    struct kvm_msi message = {.address_lo = content.address, .data = content.data};
    /* KVM answers -1, which reads as EPERM, when the guest has switched its APIC off. */
    return ioctl(machine->vm, KVM_SIGNAL_MSI, &message) >= 0 || errno == EPERM ||
           fail_errno(error, "KVM cannot interrupt the guest");
}

bool machine_settle_ioapic(struct machine *machine, struct error *error)
{
    struct apic_message message;
    return !ioapic_take_message(&machine->ioapic, &message) || deliver(machine, message, error);
}

bool machine_interrupt(struct machine *machine, struct error *error)
{
    if (machine->shape.guest == VMM_GUEST_MICRO)
        return deliver(machine, (struct apic_message){MACHINE_APIC_ADDRESS, MACHINE_VIRTIO_VECTOR},
                       error);
    ioapic_pulse(&machine->ioapic);
    return machine_settle_ioapic(machine, error);
}

uint64_t machine_position(const struct vcpu *vcpu)
{
    struct kvm_regs registers = {0};
    return ioctl(vcpu->fd, KVM_GET_REGS, &registers) == 0 ? registers.rip : 0;
}
