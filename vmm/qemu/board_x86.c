#include "vmm/qemu/board.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/pages.h"
#include "vmm/cpu_x86.h"
#include "vmm/layout_x86.h"
#include "vmm/linux_x86.h"
#include "vmm/qemu/firmware_x86.h"

#define FIXED_SIZE (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

static bool make_ram(struct board *board, struct error *error)
{
    uint8_t *ram = MAP_FAILED;
    board->ram = memfd_create("rvm-ram", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (board->ram >= 0 && ftruncate(board->ram, (off_t)board->ram_size) == 0 &&
        fcntl(board->ram, F_ADD_SEALS, FIXED_SIZE) == 0)
        ram = mmap(NULL, board->ram_size, PROT_READ | PROT_WRITE, MAP_SHARED, board->ram, 0);
    if (ram == MAP_FAILED || madvise(ram, board->ram_size, MADV_DONTDUMP) < 0) {
        error_set_errno(error, "cannot map %" PRIu64 " MiB for the guest", board->ram_size / MIB);
        return fail_advising(error, "ask for less memory");
    }
    layout_add_ram(&board->memory, ram, board->ram_size);
    return true;
}

static bool make_firmware(struct board *board, struct error *error)
{
    ssize_t length = (ssize_t)((uintptr_t)firmware_end - (uintptr_t)firmware_start);
    board->firmware = memfd_create("rvm-firmware", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (board->firmware < 0 ||
        pwrite(board->firmware, firmware_start, (size_t)length, FIRMWARE_SIZE - length) != length ||
        !pages_seal(board->firmware))
        return fail_errno(error, "cannot make the machine's firmware");
    return true;
}

bool board_create(struct board *board, const struct order *setup, const struct order_files *images,
                  struct error *error)
{
    *board = (struct board){.guest = setup->guest, .cpus = setup->cpus, .ram_size = setup->memory};
    if (!make_ram(board, error) || !make_firmware(board, error))
        return false;
    for (size_t i = 0; i < images->count; i++) {
        if (!layout_add_image(&board->memory, board->guest, images->fds[i], error))
            return false;
        board->images[board->image_count++] = images->fds[i];
    }
    return true;
}

bool board_replace_ram(struct board *board, int ram, struct error *error)
{
    int seals = fcntl(ram, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || lseek(ram, 0, SEEK_END) != (off_t)board->ram_size)
        return fail(error, ERROR_TARGET, "QEMU's RAM is not sealed at the size that was asked for");
    void *place = board->memory.regions[0].host;
    if (mmap(place, board->ram_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, ram, 0) ==
            MAP_FAILED ||
        madvise(place, board->ram_size, MADV_DONTDUMP) < 0)
        return fail_errno(error, "cannot map QEMU's RAM");
    fd_release(&board->ram);
    return true;
}

bool board_load_kernel(struct board *board, int kernel, int initramfs, uint32_t tsc_khz,
                       struct error *error)
{
    const struct guest_memory *memory = &board->memory;
    uint64_t entry;
    if (!layout_load_kernel(memory, board->guest, kernel, initramfs, &entry, error))
        return false;
    layout_describe(memory, board->guest, board->cpus, tsc_khz);
    cpu_write_boot_tables(memory);
    struct firmware_orders *orders =
        guest_memory_at(memory, FIRMWARE_ORDERS, sizeof *orders, GUEST_WRITE);
    *orders = (struct firmware_orders){(uint32_t)entry, BOOT_TREE, BOOT_PML4, false};
    return true;
}

enum vmm_stop board_reset_cause(const struct board *board)
{
    if (board->guest == VMM_GUEST_MICRO)
        return VMM_STOP_TRIPLE_FAULT;
    return linux_has_panicked(&board->memory) ? VMM_STOP_PANIC : VMM_STOP_POWER_OFF;
}
