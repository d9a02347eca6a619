#include "vmm/layout_x86.h"

#include <elf.h>
#include <sys/mman.h>

#include "guest/abi/linux_x86.h"
#include "vmm/cpu_x86.h"
#include "vmm/elf.h"
#include "vmm/linux_x86.h"
#include "vmm/mapping.h"
#include "vmm/tree_x86.h"

void layout_add_ram(struct guest_memory *memory, uint8_t *ram, uint64_t size)
{
    uint64_t low = size_min(size, MACHINE_HOLE_START);
    guest_memory_add(memory, (struct guest_region){0, low, ram, GUEST_WRITE});
    if (size > low)
        guest_memory_add(
            memory, (struct guest_region){MACHINE_HOLE_END, size - low, ram + low, GUEST_WRITE});
}

bool layout_add_image(struct guest_memory *memory, enum vmm_guest guest, int image,
                      struct error *error)
{
    struct span bytes;
    if (!mapping_of_sealed(image, "an image", &bytes, error))
        return false;
    const struct guest_region *last = &memory->regions[memory->count - 1];
    uint64_t gap = guest == VMM_GUEST_LINUX ? LINUX_IMAGE_ALIGNMENT : 0;
    uint64_t address = align_up(last->address + last->size + gap, GIB);
    struct guest_region region = {
        .address = address < MACHINE_HOLE_END ? MACHINE_HOLE_END : address,
        .size = align_up(bytes.length, SMALL_PAGE),
        .host = (uint8_t *)bytes.data,
        .access = GUEST_READ,
    };
    guest_memory_add(memory, region);
    return true;
}

static void unmap_file(const struct span *file)
{
    if (file->data)
        munmap((void *)file->data, file->length);
}

bool layout_load_kernel(const struct guest_memory *memory, enum vmm_guest guest, int kernel,
                        int initramfs, uint64_t *entry, struct error *error)
{
    AUTO(unmap_file) struct span code = {0};
    AUTO(unmap_file) struct span archive = {0};
    if (!mapping_of_sealed(kernel, "the guest kernel", &code, error))
        return false;
    struct elf_target micro = {EM_X86_64, MACHINE_KERNEL_ADDRESS, BOOT_MAPPED_SIZE};
    if (guest == VMM_GUEST_MICRO)
        return elf_load(code, micro, memory, entry, error);
    return mapping_of_sealed(initramfs, "the initramfs", &archive, error) &&
           linux_load(memory, code, archive, entry, error);
}

void layout_describe(const struct guest_memory *memory, enum vmm_guest guest, unsigned cpus,
                     uint32_t tsc_khz)
{
    if (guest == VMM_GUEST_LINUX)
        linux_describe(memory, cpus, tsc_khz);
    else
        tree_write(guest_memory_at(memory, BOOT_TREE, BOOT_TREE_SIZE, GUEST_WRITE), BOOT_TREE_SIZE,
                   memory, tsc_khz);
}
