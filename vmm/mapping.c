#include "vmm/mapping.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#define SEALS (F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW)

/* KVM uses a huge page only where the host's address and the guest's are aligned alike. */
static uint8_t *reserve_aligned(uint64_t size, int protection)
{
    uint8_t *area = mmap(NULL, size + HUGE_PAGE, protection,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (area == MAP_FAILED)
        return NULL;
    return area + (align_up((uintptr_t)area, HUGE_PAGE) - (uintptr_t)area);
}

uint8_t *mapping_new_ram(uint64_t size, struct error *error)
{
    uint8_t *ram = reserve_aligned(size, PROT_READ | PROT_WRITE);
    if (!ram || madvise(ram, size, MADV_DONTDUMP) < 0) {
        error_set_errno(error, "cannot map %" PRIu64 " MiB for the guest", size / MIB);
        error_advise(error, "ask for less memory");
        return NULL;
    }
    /* Only advice: a kernel without huge pages refuses it, and the guest runs more slowly. */
    madvise(ram, size, MADV_HUGEPAGE);
    return ram;
}

bool mapping_of_sealed(int file, const char *name, struct span *bytes, struct error *error)
{
    int seals = fcntl(file, F_GET_SEALS);
    if (seals < 0 || (seals & SEALS) != SEALS)
        return fail(error, ERROR_INTERNAL, "%s is not sealed against change", name);
    off_t size = lseek(file, 0, SEEK_END);
    if (size <= 0)
        return fail(error, ERROR_INTERNAL, "%s is empty", name);

    /* Private, because older kernels refuse any shared mapping of a write-sealed file. */
    uint8_t *place = reserve_aligned((uint64_t)size, PROT_NONE);
    if (!place ||
        mmap(place, (size_t)size, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0) == MAP_FAILED)
        return fail_errno(error, "cannot map %s", name);
    *bytes = span_of(place, (size_t)size);
    return true;
}
