#include "guest/micro/fs/pages.h"

#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/memory/space.h"

#define BRANCH_BITS 6
#define BRANCH_SLOTS (1u << BRANCH_BITS)

struct pages_branch {
    union pages_slot slots[BRANCH_SLOTS];
};

/* How many pages a slot at `height` covers. A frame is at height 0. */
static uint64_t span(unsigned height)
{
    return UINT64_C(1) << (BRANCH_BITS * height);
}

static union pages_slot *child(union pages_slot slot, unsigned height, uint64_t index)
{
    return &slot.branch->slots[(index >> (BRANCH_BITS * (height - 1))) % BRANCH_SLOTS];
}

physical_address pages_find(const struct pages *pages, uint64_t index)
{
    union pages_slot slot = pages->root;

    if (index >= span(pages->height))
        return 0;
    for (unsigned height = pages->height; height > 0 && slot.branch; height--)
        slot = *child(slot, height, index);
    return slot.frame;
}

uint64_t pages_next(const struct pages *pages, uint64_t index)
{
    while (index < span(pages->height)) {
        union pages_slot slot = pages->root;
        unsigned height = pages->height;

        for (; height > 0 && slot.branch; height--)
            slot = *child(slot, height, index);
        if (slot.frame)
            return index;
        index = align_up(index + 1, span(height));
    }
    return NO_PAGE;
}

void pages_add(struct pages *pages, uint64_t index, physical_address frame)
{
    for (; index >= span(pages->height); pages->height++) {
        if (!pages->root.branch)
            continue;
        struct pages_branch *branch = heap_new(sizeof *branch);
        branch->slots[0] = pages->root;
        pages->root.branch = branch;
    }

    union pages_slot *slot = &pages->root;
    for (unsigned height = pages->height; height > 0; height--) {
        if (!slot->branch)
            slot->branch = heap_new(sizeof *slot->branch);
        slot = child(*slot, height, index);
    }
    slot->frame = frame;
    pages->count++;
}

struct removal {
    struct pages *pages;
    uint64_t first;
    uint64_t end;
    bool unmap;
};

/* `slot` covers the pages from `start` on. */
static void remove_within(const struct removal *removal, union pages_slot *slot, unsigned height,
                          uint64_t start)
{
    if (!slot->frame || start >= removal->end || start + span(height) <= removal->first)
        return;
    if (height == 0) {
        if (removal->unmap && !frame_is_exclusive(slot->frame))
            space_revoke_frame(slot->frame, start);
        frame_drop(slot->frame);
        slot->frame = 0;
        removal->pages->count--;
        return;
    }

    bool empty = true;
    for (unsigned i = 0; i < BRANCH_SLOTS; i++) {
        remove_within(removal, &slot->branch->slots[i], height - 1, start + i * span(height - 1));
        empty = empty && !slot->branch->slots[i].frame;
    }
    if (empty) {
        heap_free(slot->branch);
        slot->branch = NULL;
    }
}

void pages_remove(struct pages *pages, uint64_t first, uint64_t end)
{
    remove_within(&(struct removal){pages, first, end, true}, &pages->root, pages->height, 0);
}

physical_address pages_take(struct pages *pages, uint64_t index)
{
    physical_address frame = pages_find(pages, index);

    frame_hold(frame);
    remove_within(&(struct removal){pages, index, index + 1, false}, &pages->root, pages->height,
                  0);
    return frame;
}

void pages_free(struct pages *pages)
{
    remove_within(&(struct removal){pages, 0, NO_PAGE, false}, &pages->root, pages->height, 0);
}

void pages_zero(struct pages *pages, uint64_t start, uint64_t end)
{
    physical_address frame = pages_find(pages, start / PAGE_BYTES);

    if (frame)
        memset((uint8_t *)frame_pointer(frame) + start % PAGE_BYTES, 0, end - start);
}
