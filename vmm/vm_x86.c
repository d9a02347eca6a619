#include "vmm/vm.h"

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

static bool add_slot(struct vm *vm, size_t index, struct error *error)
{
    struct guest_region region = vm->memory.regions[index];
    if (region.address + region.size > vm->address_limit)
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
    return kvm_call(vm->fd, KVM_SET_USER_MEMORY_REGION, &slot, error);
}

static bool add_ram(struct vm *vm, uint64_t size, struct error *error)
{
    uint8_t *ram = mapping_new_ram(size, error);
    if (!ram)
        return false;
    layout_add_ram(&vm->memory, ram, size);
    return add_slot(vm, 0, error) && (vm->memory.count == 1 || add_slot(vm, 1, error));
}

static bool add_image(struct vm *vm, int image, struct error *error)
{
    return layout_add_image(&vm->memory, vm->shape.guest, image, error) &&
           add_slot(vm, vm->memory.count - 1, error);
}

static bool create_vm(struct vm *vm, int kvm, struct error *error)
{
    vm->fd = (int)TEMP_FAILURE_RETRY(ioctl(kvm, KVM_CREATE_VM, 0UL));
    if (vm->fd < 0) {
        error_set_errno(error, "KVM cannot make a virtual machine");
        return fail_advising(error, "stop any other hypervisor, and see the kernel's log");
    }
    /* Only the local APICs: KVM's PIC and I/O APIC are slow to make and to destroy. */
    struct kvm_enable_cap split = {.cap = KVM_CAP_SPLIT_IRQCHIP};
    return kvm_call(vm->fd, KVM_SET_TSS_ADDR, TSS_ADDRESS, error) &&
           kvm_call(vm->fd, KVM_ENABLE_CAP, &split, error);
}

static bool create_vcpu(struct vm *vm, int kvm, unsigned id, struct cpu_features *features,
                        struct error *error)
{
    struct vcpu *vcpu = &vm->vcpus[id];
    vcpu->fd = ioctl(vm->fd, KVM_CREATE_VCPU, (unsigned long)id);
    if (vcpu->fd < 0)
        return fail_errno(error, "KVM cannot make a processor");

    int size = ioctl(kvm, KVM_GET_VCPU_MMAP_SIZE, 0UL);
    vcpu->run = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, vcpu->fd, 0);
    if (vcpu->run == MAP_FAILED)
        return fail_errno(error, "cannot map the processor's shared state");

    topology_apply(features, id, vm->shape.cpus);
    return cpu_set_features(vcpu->fd, features, error) &&
           (vm->shape.guest != VMM_GUEST_LINUX || cpu_act_as_firmware(vcpu->fd, error));
}

static bool learn_tsc_rate(struct vm *vm, struct error *error)
{
    int tsc_khz = ioctl(vm->vcpus[0].fd, KVM_GET_TSC_KHZ, 0UL);
    if (tsc_khz <= 0)
        return fail(error, ERROR_TARGET, "KVM does not know the rate of this host's TSC");
    vm->tsc_khz = (uint32_t)tsc_khz;
    return true;
}

bool vm_create(struct vm *vm, int kvm, struct vm_shape shape, struct error *error)
{
    INVARIANT(shape.guest < VMM_GUEST_COUNT && shape.cpus >= 1 && shape.cpus <= VMM_MAX_CPUS);
    struct cpu_features features;
    if (!cpu_choose_features(kvm, shape.guest, &features, error))
        return false;
    *vm = (struct vm){
        .shape = shape,
        .address_limit = size_min(MACHINE_ADDRESS_LIMIT, cpu_address_limit(&features)),
        .features = feature_words_offered(&features),
    };
    ioapic_reset(&vm->ioapic);
    if (!create_vm(vm, kvm, error) || !add_ram(vm, shape.memory, error))
        return false;
    for (unsigned id = 0; id < shape.cpus; id++) {
        if (!create_vcpu(vm, kvm, id, &features, error))
            return false;
    }
    return learn_tsc_rate(vm, error) &&
           (shape.is_saved || cpu_prepare_boot(vm->vcpus[0].fd, &vm->memory, error));
}

bool vm_load_kernel(struct vm *vm, int kernel, int initramfs, struct error *error)
{
    uint64_t entry;
    return layout_load_kernel(&vm->memory, vm->shape.guest, kernel, initramfs, &entry, error) &&
           cpu_set_entry(vm->vcpus[0].fd, entry, error);
}

void vm_warm(const struct vm *vm)
{
    size_t size = size_min(MACHINE_WARM_RAM, vm->shape.memory);
    volatile uint8_t *ram = guest_memory_at(&vm->memory, 0, size, GUEST_WRITE);
    for (size_t offset = 0; offset < size; offset += HUGE_PAGE)
        __atomic_fetch_or(&ram[offset], 0, __ATOMIC_RELAXED); /* a write that changes nothing */
}

bool vm_add_images(struct vm *vm, const int *images, size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (!add_image(vm, images[i], error))
            return false;
    }
    return true;
}

void vm_describe(struct vm *vm)
{
    layout_describe(&vm->memory, vm->shape.guest, vm->shape.cpus, vm->tsc_khz);
}

static bool deliver(const struct vm *vm, struct apic_message content, struct error *error)
{
    struct kvm_msi message = {.address_lo = content.address, .data = content.data};
    /* KVM answers -1, which reads as EPERM, when the guest has switched its APIC off. */
    return ioctl(vm->fd, KVM_SIGNAL_MSI, &message) >= 0 || errno == EPERM ||
           fail_errno(error, "KVM cannot interrupt the guest");
}

bool vm_settle_ioapic(struct vm *vm, struct error *error)
{
    struct apic_message message;
    return !ioapic_take_message(&vm->ioapic, &message) || deliver(vm, message, error);
}

bool vm_interrupt(struct vm *vm, struct error *error)
{
    if (vm->shape.guest == VMM_GUEST_MICRO)
        return deliver(vm, (struct apic_message){MACHINE_APIC_ADDRESS, MACHINE_VIRTIO_VECTOR},
                       error);
    ioapic_pulse(&vm->ioapic);
    return vm_settle_ioapic(vm, error);
}

uint64_t vm_position(const struct vcpu *vcpu)
{
    struct kvm_regs registers = {0};
    return ioctl(vcpu->fd, KVM_GET_REGS, &registers) == 0 ? registers.rip : 0;
}
