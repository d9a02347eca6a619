#include "guest/micro/machine.h"

#include <libfdt.h>

#include "guest/abi/machine_x86.h"

static const void *property(const void *tree, int node, const char *name, int size)
{
    int length;
    const void *value = fdt_getprop(tree, node, name, &length);
    if (!value || length != size)
        panic("the device tree has no usable %s", name);
    return value;
}

static uint32_t cell(const void *tree, int node, const char *name)
{
    return fdt32_ld(property(tree, node, name, sizeof(fdt32_t)));
}

static struct region region(const void *tree, int node)
{
    const fdt64_t *reg = property(tree, node, "reg", 2 * sizeof(fdt64_t));
    return (struct region){fdt64_ld(&reg[0]), fdt64_ld(&reg[0]) + fdt64_ld(&reg[1])};
}

static bool is_compatible(const void *tree, int node, const char *kind)
{
    const char *first = fdt_getprop(tree, node, "compatible", NULL);
    return first && strcmp(first, kind) == 0;
}

void machine_read(const void *tree, struct machine *machine)
{
    if (fdt_check_header(tree) != 0)
        panic("there is no device tree");
    size_t images = 0;
    for (int node = fdt_first_subnode(tree, 0); node >= 0; node = fdt_next_subnode(tree, node)) {
        const char *name = fdt_get_name(tree, node, NULL);
        if (strncmp(name, "memory@", strlen("memory@")) == 0) {
            struct region ram = region(tree, node);
            *(ram.start == 0 ? &machine->low_ram : &machine->high_ram) = ram;
        } else if (strcmp(name, "cpus") == 0) {
            machine->tsc_khz = cell(tree, node, MACHINE_TSC_KHZ);
            machine->apic_khz = cell(tree, node, MACHINE_APIC_KHZ);
        } else if (is_compatible(tree, node, MACHINE_IMAGE) && images < MACHINE_MOST_IMAGES) {
            machine->images[images++] = region(tree, node);
        } else if (is_compatible(tree, node, MACHINE_VIRTIO)) {
            machine->device = region(tree, node);
            machine->device_vector = cell(tree, node, MACHINE_MSI_VECTOR);
        }
    }
    if (!machine->low_ram.end || !machine->device.end || !machine->tsc_khz || !machine->apic_khz)
        panic("the device tree lacks memory, the device or the clocks");
}
