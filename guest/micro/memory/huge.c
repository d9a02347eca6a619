#include "guest/micro/memory/huge.h"

#include <sys/mman.h>

#include "guest/micro/memory/frames.h"
#include "guest/micro/x86/paging.h"

static bool is_dense(const struct space *space, user_address block)
{
    const page_entry *entries = block < USER_END ? paging_entry(space->root, block, false) : NULL;
    size_t written = 0;
    for (size_t i = 0; entries && i < HUGE_PAGE_FRAMES; i++)
        written += paging_allows(entries[i], PROT_WRITE);
    return written > HUGE_PAGE_FRAMES / 2;
}

bool huge_is_likely(const struct space *space, user_address block)
{
    return is_dense(space, block - HUGE_PAGE_BYTES) || is_dense(space, block + HUGE_PAGE_BYTES);
}

static bool fill(struct space *space, const struct area *area, user_address block)
{
    user_address end = block + HUGE_PAGE_BYTES;
    if (paging_next(space->root, &(user_address){block}, end))
        return false;
    physical_address first = frames_new_huge();
    if (!first)
        return false;
    page_entry *entries = paging_entry(space->root, block, true);
    for (size_t i = 0; i < HUGE_PAGE_FRAMES; i++) {
        frame_note_guess(first + i * PAGE_BYTES);
        entries[i] = paging_make_entry(first + i * PAGE_BYTES, area->protection);
    }
    paging_join(space->root, block, end);
    space_count_pages(space, HUGE_PAGE_FRAMES);
    return true;
}

bool huge_fill(struct space *space, const struct area *area, user_address block)
{
    return area->start <= block && block + HUGE_PAGE_BYTES <= area->end && fill(space, area, block);
}

static void drop_spare_pages(struct space *space, user_address block)
{
    user_address end = block + HUGE_PAGE_BYTES;
    for (user_address at = block; at < end;) {
        size_t index = space_index(space, at);
        const struct area *next = index < space->area_count ? &space->areas[index] : NULL;
        user_address gap_end = next ? min_of(next->start, end) : end;
        if (at < gap_end)
            space_discard(space, at, gap_end);
        at = next ? next->end : end;
    }
}

void huge_fill_ahead(struct space *space, const struct area *area, user_address block)
{
    user_address end = block + HUGE_PAGE_BYTES;
    bool lacks_start = area->start > block;
    bool lacks_end = area->end < end;
    if (area->protection != SPACE_SPARE_PROTECTION)
        return;
    if (!lacks_start && !lacks_end) {
        fill(space, area, block);
        return;
    }
    /* A null pointer must fault, and so must the stack, which grows by its faults. */
    if (block < USER_START || end > SPACE_STACK_TOP - SPACE_STACK_ROOM ||
        (lacks_start && !space_is_free(space, block, area->start)) ||
        (lacks_end && !space_is_free(space, area->end, end)) || !fill(space, area, block))
        return;
    user_address *latest = lacks_start ? &space->spare_below : &space->spare_above;
    if (*latest && *latest != block)
        drop_spare_pages(space, *latest);
    *latest = block;
}
