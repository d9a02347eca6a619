#include "vmm/machine.h"

#include <elf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "guest/abi/machine_x86.h"
#include "vmm/cpu_x86.h"
#include "vmm/elf.h"
#include "vmm/mapping.h"
#include "vmm/tree_x86.h"

/* Three pages in the hole, which Intel's KVM may need for itself. */
#define TSS_ADDRESS 0xfffbd000UL

static bool add_region(struct machine *machine, struct guest_region region, struct error *error)
{
    if (region.address + region.size > machine->address_limit)
        return fail(error, ERROR_TARGET,
                    "the guest's memory and images reach beyond this processor's addresses; ask "
                    "for less memory");
    struct kvm_userspace_memory_region slot = {
        .slot = (uint32_t)machine->memory.count,
        .flags = region.access == GUEST_READ ? KVM_MEM_READONLY : 0,
        .guest_phys_addr = region.address,
        .memory_size = region.size,
        .userspace_addr = (uintptr_t)region.host,
    };
    guest_memory_add(&machine->memory, region);
    return kvm_call(machine->vm, KVM_SET_USER_MEMORY_REGION, &slot, error);
}

static bool add_ram(struct machine *machine, uint64_t size, struct error *error)
{
    uint8_t *ram = mapping_new_ram(size, error);
    if (!ram)
        return false;
    uint64_t low = size_min(size, MACHINE_HOLE_START);
    struct guest_region below = {0, low, ram, GUEST_WRITE};
    struct guest_region above = {MACHINE_HOLE_END, size - low, ram + low, GUEST_WRITE};
    return add_region(machine, below, error) &&
           (above.size == 0 || add_region(machine, above, error));
}

static bool add_image(struct machine *machine, int image, struct error *error)
{
    struct span bytes;
    if (!mapping_of_sealed(image, "an image", &bytes, error))
        return false;
    const struct guest_region *last = &machine->memory.regions[machine->memory.count - 1];
    uint64_t address = align_up(last->address + last->size, GIB);
    struct guest_region region = {
        .address = address < MACHINE_HOLE_END ? MACHINE_HOLE_END : address,
        .size = align_up(bytes.length, SMALL_PAGE),
        .host = (uint8_t *)bytes.data,
        .access = GUEST_READ,
    };
    return add_region(machine, region, error);
}

static bool create_vm(struct machine *machine, int kvm, struct error *error)
{
    machine->vm = (int)TEMP_FAILURE_RETRY(ioctl(kvm, KVM_CREATE_VM, 0UL));
    if (machine->vm < 0) {
        error_set_errno(error, "KVM cannot make a virtual machine");
        return fail_advising(error, "stop any other hypervisor, and see the kernel's log");
    }
    return kvm_call(machine->vm, KVM_SET_TSS_ADDR, TSS_ADDRESS, error);
}

static bool create_vcpu(struct machine *machine, int kvm, struct error *error)
{
    /* Only the local APIC: KVM's PIC and I/O APIC are slow to make and to destroy. */
    struct kvm_enable_cap split = {.cap = KVM_CAP_SPLIT_IRQCHIP};
    if (!kvm_call(machine->vm, KVM_ENABLE_CAP, &split, error))
        return false;
    machine->vcpu = ioctl(machine->vm, KVM_CREATE_VCPU, 0UL);
    if (machine->vcpu < 0)
        return fail_errno(error, "KVM cannot make a processor");

    int size = ioctl(kvm, KVM_GET_VCPU_MMAP_SIZE, 0UL);
    machine->run = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, machine->vcpu, 0);
    if (machine->run == MAP_FAILED)
        return fail_errno(error, "cannot map the processor's shared state");

    int tsc_khz = ioctl(machine->vcpu, KVM_GET_TSC_KHZ, 0UL);
    if (tsc_khz <= 0)
        return fail(error, ERROR_TARGET, "KVM does not know the rate of this host's TSC");
    machine->tsc_khz = (uint32_t)tsc_khz;
    return true;
}

static bool load_kernel(struct machine *machine, int kernel, struct error *error)
{
    struct elf_target target = {EM_X86_64, MACHINE_KERNEL_ADDRESS, BOOT_MAPPED_SIZE};
    struct span file;
    uint64_t entry;
    if (!mapping_of_sealed(kernel, "the guest kernel", &file, error))
        return false;
    bool loaded = elf_load(file, target, &machine->memory, &entry, error);
    munmap((void *)file.data, file.length);
    return loaded && cpu_prepare_boot(machine->vcpu, &machine->memory, entry, error);
}

bool machine_create(struct machine *machine, int kvm, uint64_t memory, int kernel,
                    struct error *error)
{
    struct cpu_features features;
    if (!cpu_choose_features(kvm, &features, error))
        return false;
    *machine = (struct machine){
        .address_limit = size_min(MACHINE_ADDRESS_LIMIT, cpu_address_limit(&features)),
    };
    return create_vm(machine, kvm, error) && add_ram(machine, memory, error) &&
           create_vcpu(machine, kvm, error) && cpu_set_features(machine->vcpu, &features, error) &&
           load_kernel(machine, kernel, error);
}

void machine_warm(const struct machine *machine)
{
    volatile uint8_t *ram = guest_memory_at(&machine->memory, 0, MACHINE_WARM_RAM, GUEST_WRITE);
    for (size_t offset = 0; offset < MACHINE_WARM_RAM; offset += HUGE_PAGE)
        __atomic_fetch_or(&ram[offset], 0, __ATOMIC_RELAXED); /* a write that changes nothing */
}

bool machine_finish(struct machine *machine, const int *images, size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (!add_image(machine, images[i], error))
            return false;
    }
    void *tree = guest_memory_at(&machine->memory, BOOT_TREE, BOOT_TREE_SIZE, GUEST_WRITE);
    tree_write(tree, BOOT_TREE_SIZE, &machine->memory, machine->tsc_khz);
    return true;
}

bool machine_interrupt(const struct machine *machine, struct error *error)
{
    struct kvm_msi message = {.address_lo = MACHINE_APIC_ADDRESS, .data = MACHINE_VIRTIO_VECTOR};
    /* KVM answers -1, which reads as EPERM, when the guest has switched its APIC off. */
    return ioctl(machine->vm, KVM_SIGNAL_MSI, &message) >= 0 || errno == EPERM ||
           fail_errno(error, "KVM cannot interrupt the guest");
}

uint64_t machine_position(const struct machine *machine)
{
    struct kvm_regs registers = {0};
    return ioctl(machine->vcpu, KVM_GET_REGS, &registers) == 0 ? registers.rip : 0;
}
