#include "vmm/mapping.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

uint8_t *mapping_new_ram(uint64_t size, struct error *error)
{
    uint8_t *ram = pages_new(size);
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
    if (!pages_are_sealed(file))
        return fail(error, ERROR_INTERNAL, "%s is not sealed against change", name);
    off_t size = lseek(file, 0, SEEK_END);
    if (size <= 0)
        return fail(error, ERROR_INTERNAL, "%s is empty", name);
    const uint8_t *place = pages_map(file, (size_t)size);
    if (!place)
        return fail_errno(error, "cannot map %s", name);
    *bytes = span_of(place, (size_t)size);
    return true;
}
