#include "guest/micro/host/inbox.h"

#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"

void inbox_grow(struct inbox *inbox, size_t size)
{
    INVARIANT(inbox_length(inbox) == 0 || inbox_length(inbox) + PAGE_BYTES <= inbox->size);
    /* The page that holds the oldest byte becomes the first. */
    size_t old_count = inbox->size / PAGE_BYTES;
    size_t first = (inbox->consumed - inbox->origin) / PAGE_BYTES;
    uint8_t **pages = heap_new(size / PAGE_BYTES * sizeof *pages);
    for (size_t i = 0; i < size / PAGE_BYTES; i++)
        pages[i] = i < old_count ? inbox->pages[(first + i) % old_count]
                                 : frame_pointer(heap_take_frames(1));
    heap_free(inbox->pages);
    inbox->pages = pages;
    inbox->origin += (uint32_t)(first * PAGE_BYTES);
    inbox->size = (uint32_t)size;
}

void inbox_release(struct inbox *inbox)
{
    for (size_t i = 0; i < inbox->size / PAGE_BYTES; i++)
        frames_give_back(frame_address(inbox->pages[i]), 1);
    heap_free(inbox->pages);
}

/* Where the byte numbered `count` lies. Lowers `length` to what is left of its page. */
static uint8_t *locate(const struct inbox *inbox, uint32_t count, size_t *length)
{
    size_t offset = (count - inbox->origin) & (inbox->size - 1);
    *length = min_of(*length, PAGE_BYTES - offset % PAGE_BYTES);
    return inbox->pages[offset / PAGE_BYTES] + offset % PAGE_BYTES;
}

void inbox_add(struct inbox *inbox, const uint8_t *bytes, size_t length)
{
    INVARIANT(length <= inbox->size - inbox_length(inbox));
    for (size_t done = 0; done < length;) {
        size_t step = length - done;
        uint8_t *place = locate(inbox, inbox->received, &step);
        memcpy(place, bytes + done, step);
        inbox->received += (uint32_t)step;
        done += step;
    }
}

long inbox_peek(const struct inbox *inbox, struct io *io)
{
    size_t done = 0;
    while (io->left && done < inbox_length(inbox)) {
        size_t step = inbox_length(inbox) - done;
        const uint8_t *place = locate(inbox, inbox->consumed + (uint32_t)done, &step);
        long moved = io_put(io, place, step);
        if (moved < 0)
            return done ? (long)done : moved;
        done += (size_t)moved;
    }
    return (long)done;
}

void inbox_skip(struct inbox *inbox, size_t length)
{
    inbox->consumed += (uint32_t)length;
    /* Starting again at the front keeps small exchanges on pages that are already touched. */
    if (inbox_length(inbox) == 0)
        inbox->origin = inbox->consumed;
}
