/* See Documentation/arch/x86/boot.rst in the source of Linux. */
#include "vmm/linux_x86.h"

#include <asm/bootparam.h>
#include <asm/e820.h>
#include <elf.h>

#include "guest/abi/linux_x86.h"
#include "vmm/command_line_x86.h"
#include "vmm/cpu_x86.h"
#include "vmm/elf.h"
#include "vmm/mapping.h"
#include "vmm/mp_table_x86.h"

#define HEADER_MAGIC 0x53726448 /* "HdrS" */
#define HEADER_BOOT_FLAG 0xaa55
#define PROTOCOL_64_BIT 0x20c /* the first that says whether there is a 64-bit entry */
#define LOADER_UNREGISTERED 0xff
#define SECTOR 512
#define DEFAULT_SETUP_SECTORS 4
#define ENTRY_64_OFFSET 0x200

/* Every kernel accepts an initramfs that ends below this. */
#define INITRAMFS_LIMIT 0x38000000
#define COMMAND_LINE_SIZE 2048

/* Where a restarting PC tells its firmware to skip the memory test. See command_line_x86.c. */
#define RESET_FLAG_ADDRESS 0x472
#define RESET_FLAG_WARM 0x1234

#define ADVICE_MORE_MEMORY "give it more memory"

static void *low_ram(const struct guest_memory *memory, uint64_t address, size_t size)
{
    void *place = guest_memory_at(memory, address, size, GUEST_WRITE);
    INVARIANT(place);
    return place;
}

static struct boot_params *parameters_in(const struct guest_memory *memory)
{
    return low_ram(memory, BOOT_PARAMETERS, sizeof(struct boot_params));
}

/* The kernel unpacks itself within `init_size` bytes from the address that it prefers. */
static bool load_bzimage(const struct guest_memory *memory, struct span file, uint64_t limit,
                         uint64_t *entry, struct error *error)
{
    struct reader reader = reader_of(file);
    struct setup_header header = {0};
    reader_take(&reader, offsetof(struct boot_params, hdr));
    reader_copy(&reader, &header, sizeof header);
    if (reader.failed || header.header != HEADER_MAGIC)
        return fail(error, ERROR_TARGET, "the guest kernel is neither a vmlinux nor a bzImage");
    if (header.version < PROTOCOL_64_BIT || !(header.xloadflags & XLF_KERNEL_64))
        return fail(error, ERROR_TARGET, "the guest kernel is a bzImage with no 64-bit entry");

    reader = reader_of(file);
    size_t setup_sectors = header.setup_sects ? header.setup_sects : DEFAULT_SETUP_SECTORS;
    reader_take(&reader, (1 + setup_sectors) * SECTOR);
    struct span code = reader.rest;
    if (reader.failed || code.length <= ENTRY_64_OFFSET)
        return fail(error, ERROR_TARGET, "the guest kernel is cut short");

    uint64_t address = header.pref_address;
    uint64_t size = header.init_size > code.length ? header.init_size : code.length;
    if (address < MACHINE_KERNEL_ADDRESS || address > limit || size > limit - address)
        return fail(
            error, ERROR_TARGET,
            "the guest kernel's %ju bytes at %#jx do not fit the machine; " ADVICE_MORE_MEMORY,
            (uintmax_t)size, (uintmax_t)address);
    memcpy(low_ram(memory, address, code.length), code.data, code.length);
    header.setup_data = 0;
    parameters_in(memory)->hdr = header;
    *entry = address + ENTRY_64_OFFSET;
    return true;
}

static bool load_vmlinux(const struct guest_memory *memory, struct span file, uint64_t limit,
                         uint64_t *entry, struct error *error)
{
    parameters_in(memory)->hdr = (struct setup_header){
        .boot_flag = HEADER_BOOT_FLAG,
        .header = HEADER_MAGIC,
        .version = PROTOCOL_64_BIT,
    };
    struct elf_target target = {EM_X86_64, MACHINE_KERNEL_ADDRESS, limit};
    return elf_load(file, target, memory, entry, error);
}

bool linux_load(const struct guest_memory *memory, struct span kernel, struct span initramfs,
                uint64_t *entry, struct error *error)
{
    uint64_t top = size_min(memory->regions[0].size, INITRAMFS_LIMIT);
    uint64_t room = align_up(initramfs.length, SMALL_PAGE);
    if (room > top - MACHINE_KERNEL_ADDRESS)
        return fail(error, ERROR_TARGET,
                    "the guest's initramfs does not fit the machine; " ADVICE_MORE_MEMORY);
    uint64_t address = top - room;
    if (!(span_starts_with(kernel, ELFMAG) ? load_vmlinux(memory, kernel, address, entry, error)
                                           : load_bzimage(memory, kernel, address, entry, error)))
        return false;
    memcpy(low_ram(memory, address, initramfs.length), initramfs.data, initramfs.length);

    struct setup_header *header = &parameters_in(memory)->hdr;
    header->type_of_loader = LOADER_UNREGISTERED;
    header->ramdisk_image = (uint32_t)address;
    header->ramdisk_size = (uint32_t)initramfs.length;
    header->cmd_line_ptr = BOOT_COMMAND_LINE;
    return true;
}

static void map_range(struct boot_params *parameters, uint64_t start, uint64_t end, uint32_t type)
{
    parameters->e820_table[parameters->e820_entries++] =
        (struct boot_e820_entry){start, end - start, type};
}

static void map_ram(struct boot_params *parameters, const struct guest_region *ram)
{
    uint64_t start = ram->address;
    if (start == 0) {
        map_range(parameters, 0, MP_TABLE_ADDRESS, E820_RAM);
        map_range(parameters, MP_TABLE_ADDRESS, MACHINE_KERNEL_ADDRESS, E820_RESERVED);
        start = MACHINE_KERNEL_ADDRESS;
    }
    map_range(parameters, start, ram->address + ram->size, E820_RAM);
}

void linux_describe(const struct guest_memory *memory, unsigned cpus, uint32_t tsc_khz)
{
    struct linux_image images[GUEST_MEMORY_MAX_REGIONS];
    struct linux_machine machine = {tsc_khz, MACHINE_VIRTIO_ADDRESS, LINUX_VIRTIO_IRQ, images, 0};
    for (size_t i = 0; i < memory->count; i++) {
        const struct guest_region *region = &memory->regions[i];
        if (region->access == GUEST_WRITE)
            map_ram(parameters_in(memory), region);
        else
            images[machine.image_count++] = (struct linux_image){region->address, region->size};
    }
    mp_table_write(low_ram(memory, MP_TABLE_ADDRESS, MP_TABLE_SIZE), cpus);

    AUTO_BUFFER struct buffer line = {0};
    command_line_put(&line, &machine);
    INVARIANT(line.length < COMMAND_LINE_SIZE);
    memcpy(low_ram(memory, BOOT_COMMAND_LINE, line.length), line.data, line.length);
}

bool linux_has_panicked(const struct guest_memory *memory)
{
    const volatile uint16_t *flag = low_ram(memory, RESET_FLAG_ADDRESS, sizeof *flag);
    return *flag == RESET_FLAG_WARM;
}
