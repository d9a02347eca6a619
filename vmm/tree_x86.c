#include "vmm/tree_x86.h"

#include <inttypes.h>
#include <libfdt.h>
#include <stdio.h>

#include "devices/virtio_mmio.h"
#include "guest/abi/machine_x86.h"

#define APIC_KHZ 1000000 /* KVM's bus cycle is a nanosecond */

static void put_cell(void *tree, const char *name, uint32_t value)
{
    INVARIANT(fdt_property_u32(tree, name, value) == 0);
}

static void put_string(void *tree, const char *name, const char *value)
{
    INVARIANT(fdt_property(tree, name, value, (int)strlen(value) + 1) == 0);
}

static void begin_range(void *tree, const char *kind, uint64_t address, uint64_t size)
{
    char name[64];
    snprintf(name, sizeof name, "%s@%" PRIx64, kind, address);
    fdt64_t range[] = {cpu_to_fdt64(address), cpu_to_fdt64(size)};
    INVARIANT(fdt_begin_node(tree, name) == 0);
    INVARIANT(fdt_property(tree, "reg", range, sizeof range) == 0);
}

static void put_region(void *tree, const struct guest_region *region)
{
    if (region->access == GUEST_WRITE) {
        begin_range(tree, "memory", region->address, region->size);
        put_string(tree, "device_type", "memory");
    } else {
        begin_range(tree, "image", region->address, region->size);
        put_string(tree, "compatible", MACHINE_IMAGE);
    }
    INVARIANT(fdt_end_node(tree) == 0);
}

void tree_write(void *tree, int size, const struct guest_memory *memory, uint32_t tsc_khz)
{
    INVARIANT(fdt_create(tree, size) == 0 && fdt_finish_reservemap(tree) == 0);
    INVARIANT(fdt_begin_node(tree, "") == 0);
    put_cell(tree, "#address-cells", 2);
    put_cell(tree, "#size-cells", 2);

    for (size_t i = 0; i < memory->count; i++)
        put_region(tree, &memory->regions[i]);

    INVARIANT(fdt_begin_node(tree, "cpus") == 0);
    put_cell(tree, MACHINE_TSC_KHZ, tsc_khz);
    put_cell(tree, MACHINE_APIC_KHZ, APIC_KHZ);
    INVARIANT(fdt_end_node(tree) == 0);

    begin_range(tree, "virtio_mmio", MACHINE_VIRTIO_ADDRESS, VIRTIO_MMIO_SIZE);
    put_string(tree, "compatible", MACHINE_VIRTIO);
    put_cell(tree, MACHINE_MSI_VECTOR, MACHINE_VIRTIO_VECTOR);
    INVARIANT(fdt_end_node(tree) == 0);

    INVARIANT(fdt_end_node(tree) == 0 && fdt_finish(tree) == 0);
}
