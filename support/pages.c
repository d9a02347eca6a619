#include "support/pages.h"

#include <fcntl.h>
#include <sys/mman.h>

#define UNCHANGING (F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK)

bool pages_seal(int file)
{
    return fcntl(file, F_ADD_SEALS, UNCHANGING | F_SEAL_SEAL) == 0;
}

bool pages_are_sealed(int file)
{
    int seals = fcntl(file, F_GET_SEALS);
    return seals >= 0 && (seals & UNCHANGING) == UNCHANGING;
}

static uint8_t *reserve(size_t size, int protection)
{
    size = align_up(size, SMALL_PAGE);
    uint8_t *room = mmap(NULL, size + HUGE_PAGE, protection,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    size_t before = align_up((uintptr_t)room, HUGE_PAGE) - (uintptr_t)room;
    if (before)
        munmap(room, before);
    munmap(&room[before + size], HUGE_PAGE - before);
    return &room[before];
}

uint8_t *pages_new(size_t size)
{
    return reserve(size, PROT_READ | PROT_WRITE);
}

const uint8_t *pages_map(int file, size_t size)
{
    uint8_t *place = reserve(size, PROT_NONE);
    /* Private, because older kernels refuse any shared mapping of a write-sealed file. */
    if (!place || mmap(place, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0) != MAP_FAILED)
        return place;
    munmap(place, size);
    return NULL;
}
