#include "vmm/command_line_x86.h"

#include <inttypes.h>

#include "devices/virtio_mmio.h"
#include "guest/abi/linux_x86.h"

static const char *const fixed_words[] = {
    /* The log port is no whole UART, so the early console is the only one, and stays. */
    "keep_bootcon 8250.nr_uarts=0",
    /* A panic restarts at once, by a triple fault. "Warm" leaves a mark that tells it apart. */
    "panic=-1 reboot=t,panic_warm",
    /* There is no other timer to check these against. */
    "tsc=reliable no_timer_check",
    /* Patching the kernel for one processor costs more than it saves in a short life. */
    "noreplace-smp",
    /* Eight ready-made loop devices are a tenth of the boot. /dev/loop-control makes them. */
    "loop.max_loop=0",
    /* For a replaced kernel that has the drivers: there is nothing for them to find. */
    "pci=off acpi=off i8042.nokbd i8042.noaux",
};

void command_line_put(struct buffer *line, const struct linux_machine *machine)
{
    /* In this order, or the console prints all that was logged before it. */
    buffer_put_format(line, "quiet earlycon=uart8250,io,%#x", MACHINE_LOG_PORT);
    for (size_t i = 0; i < COUNT_OF(fixed_words); i++)
        buffer_put_format(line, " %s", fixed_words[i]);
    if (machine->tsc_khz)
        buffer_put_format(line, " tsc_early_khz=%" PRIu32, machine->tsc_khz);
    if (machine->virtio_address)
        buffer_put_format(line, " virtio_mmio.device=%#x@%#" PRIx64 ":%u", VIRTIO_MMIO_SIZE,
                          machine->virtio_address, machine->virtio_irq);
    for (size_t i = 0; i < machine->image_count; i++) {
        const struct linux_image *image = &machine->images[i];
        INVARIANT(image->address % LINUX_IMAGE_ALIGNMENT == 0);
        buffer_put_format(line, " memmap=%#" PRIx64 "!%#" PRIx64,
                          align_up(image->size, LINUX_IMAGE_ALIGNMENT), image->address);
    }
}
