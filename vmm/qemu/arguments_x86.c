#include "vmm/qemu/arguments.h"

#include <inttypes.h>
#include <stdlib.h>

#include "guest/abi/machine_x86.h"
#include "support/cores.h"
#include "vmm/mapping.h"

#define TRANSLATION_CACHE_MIB 256
#define CLOCK_CHIP_PORT 0x71

void arguments_release(struct arguments *arguments)
{
    while (arguments->count > 0)
        free(arguments->items[--arguments->count]);
    memory_release(&arguments->items);
}

void arguments_add(struct arguments *arguments, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    arguments->items = memory_resize(arguments->items, arguments->count + 2, sizeof(char *));
    arguments->items[arguments->count++] = string_format_list(format, values);
    arguments->items[arguments->count] = NULL;
    va_end(values);
}

#define OPTION(arguments, name, ...) \
    (arguments_add((arguments), name), arguments_add((arguments), __VA_ARGS__))

/* QEMU lays one run of memory around the hole. */
static uint64_t without_hole(uint64_t address)
{
    return address >= MACHINE_HOLE_END ? address - (MACHINE_HOLE_END - MACHINE_HOLE_START)
                                       : address;
}

/* RAM, the images, and the gaps before them. */
static uint64_t whole_size(const struct board *board)
{
    const struct guest_region *last = &board->memory.regions[board->memory.count - 1];
    return align_up(without_hole(last->address) + last->size, HUGE_PAGE);
}

/* An emulated processor that waits for another spins, unless they take turns on one thread. */
static const char *threading_for(unsigned cpus)
{
    return cpus > cores_count() ? "single" : "multi";
}

void arguments_put_frame(struct arguments *arguments, const struct board *board, bool emulated)
{
    arguments_add(arguments, "-nodefaults");
    arguments_add(arguments, "-no-user-config");
    OPTION(arguments, "-display", "none");
    OPTION(arguments, "-machine", "microvm");
    if (emulated)
        OPTION(arguments, "-accel", "tcg,tb-size=%d,thread=%s", TRANSLATION_CACHE_MIB,
               threading_for(board->cpus));
    else
        OPTION(arguments, "-accel", "kvm");
    OPTION(arguments, "-smp", "%u", board->cpus);
}

struct pieces {
    struct arguments *arguments;
    unsigned count;
    uint64_t size;
};

/*
 * microvm has no slot for memory, but it joins NUMA nodes end to end, and each may be a file of its
 * own. With no ACPI, the guest never hears of them.
 */
static void add_piece(struct pieces *pieces, const char *path, uint64_t size, const char *mode)
{
    if (size == 0)
        return;
    OPTION(pieces->arguments, "-object",
           "memory-backend-file,id=piece%u,mem-path=%s,size=%" PRIu64 ",%s", pieces->count, path,
           size, mode);
    OPTION(pieces->arguments, "-numa", "node,memdev=piece%u", pieces->count);
    pieces->count++;
    pieces->size += size;
}

static void add_file(struct pieces *pieces, const char *files, int fd, uint64_t size,
                     const char *mode)
{
    AUTO_FREE char *path = string_format("%s/%d", files, fd);
    add_piece(pieces, path, size, mode);
}

static void put_memory(struct arguments *arguments, const struct board *board,
                       const struct wiring *wiring)
{
    const char *files = wiring->files;
    static const char read_only[] = "share=off,readonly=on";
    struct pieces pieces = {.arguments = arguments};
    OPTION(arguments, "-m", "%zuM", whole_size(board) / MIB);
    if (wiring->passes_ram)
        add_file(&pieces, files, board->ram, board->ram_size, "share=on");
    pieces.size = board->ram_size;
    const struct guest_region *image =
        &board->memory.regions[board->memory.count - board->image_count];
    for (size_t i = 0; i < board->image_count; i++, image++) {
        add_piece(&pieces, "/dev/zero", without_hole(image->address) - pieces.size, read_only);
        add_file(&pieces, files, board->images[i], image->size, read_only);
    }
    add_piece(&pieces, "/dev/zero", whole_size(board) - pieces.size, read_only);
}

static void put_port(struct arguments *arguments, unsigned port, const char *files, int fd)
{
    OPTION(arguments, "-chardev", "file,id=port%x,append=on,path=%s/%d", port, files, fd);
    OPTION(arguments, "-device", "isa-debugcon,iobase=%#x,readback=0xff,chardev=port%x", port,
           port);
}

void arguments_put_contents(struct arguments *arguments, const struct board *board, bool emulated,
                            const struct wiring *wiring)
{
    OPTION(arguments, "-machine",
           "acpi=off,rtc=off,usb=off,isa-serial=off,x-option-roms=off,"
           "auto-kernel-cmdline=off,mem-merge=off,dump-guest-core=off");
    /* The emulated APIC has no deadline timer, and Linux trusts its other one only beside a PIT. */
    const char *legacy_timer = emulated && board->guest == VMM_GUEST_LINUX ? "on" : "off";
    OPTION(arguments, "-machine", "pit=%s,pic=%s", legacy_timer, legacy_timer);
    /* No machines within machines. Emulated, `rep movsb` and five levels of paging are slow. */
    OPTION(arguments, "-cpu", "%s,vmx=off,svm=off",
           emulated ? "max,erms=off,fsrm=off,la57=off,mpx=off" : "host,pmu=off");
    OPTION(arguments, "-global", "apic-common.vapic=off");
    /* microvm cannot be had without fw_cfg, but that need not reach the guest's memory. */
    OPTION(arguments, "-global", "fw_cfg_io.dma_enabled=off");
    OPTION(arguments, "-bios", "%s/%d", wiring->files, board->firmware);
    put_memory(arguments, board, wiring);
    put_port(arguments, MACHINE_LOG_PORT, wiring->files, wiring->log);
    put_port(arguments, MACHINE_PANIC_PORT, wiring->files, wiring->panic);
    /* Where nothing answers, Linux sees a clock chip that is busy, and waits a second for it. */
    OPTION(arguments, "-chardev", "null,id=nothing");
    OPTION(arguments, "-device", "isa-debugcon,iobase=%#x,readback=0,chardev=nothing",
           CLOCK_CHIP_PORT);

    /* Last, so that its first request shows all else to be built. The first bus has our address. */
    OPTION(arguments, "-global", "virtio-mmio.force-legacy=off");
    OPTION(arguments, "-chardev", "socket,id=vsock,%s", wiring->socket);
    OPTION(arguments, "-device", "vhost-user-vsock-device,chardev=vsock,bus=virtio-mmio-bus.0");
}
