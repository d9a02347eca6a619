#include "guest/micro/ipc/queue.h"

#include "guest/micro/memory/frames.h"

#define PAGE_ROOM (PAGE_BYTES - sizeof(struct link))

struct page {
    struct link link;
    uint8_t bytes[PAGE_ROOM];
};

static struct page *page_of(struct link *link)
{
    return CONTAINER_OF(link, struct page, link);
}

static void drop_page(struct byte_queue *queue, struct link *link)
{
    list_remove(&queue->pages, link);
    queue->page_count--;
    frame_drop(frame_address(page_of(link)));
}

/* The bytes that are free in the last page. */
static size_t spare(const struct byte_queue *queue)
{
    return queue->page_count * PAGE_ROOM - queue->start - queue->length;
}

static bool add_page(struct byte_queue *queue)
{
    physical_address frame = frame_new();
    if (!frame)
        return false;
    struct page *page = frame_pointer(frame);
    list_append(&queue->pages, &page->link);
    queue->page_count++;
    return true;
}

long queue_add(struct byte_queue *queue, struct io *from, size_t length)
{
    size_t added = 0;
    long moved = 0;
    length = min_of(length, from->left);
    while (added < length) {
        if (!spare(queue) && !add_page(queue)) {
            moved = -ENOMEM;
            break;
        }
        size_t room = spare(queue);
        uint8_t *end = page_of(queue->pages.last)->bytes + PAGE_ROOM - room;
        moved = io_get(from, end, min_of(room, length - added));
        if (moved <= 0)
            break;
        queue->length += (size_t)moved;
        added += (size_t)moved;
    }
    queue_truncate(queue, queue->length); /* a bad address may have left a new page unused */
    return added ? (long)added : moved;
}

long queue_peek(const struct byte_queue *queue, struct io *to, size_t length)
{
    size_t copied = 0;
    size_t start = queue->start;
    length = min_of(min_of(length, queue->length), to->left);
    for (struct link *link = queue->pages.first; copied < length; link = link->next) {
        size_t wanted = min_of(PAGE_ROOM - start, length - copied);
        long moved = io_put(to, page_of(link)->bytes + start, wanted);
        if (moved < 0)
            return copied ? (long)copied : moved;
        copied += (size_t)moved;
        if ((size_t)moved < wanted)
            break;
        start = 0;
    }
    return (long)copied;
}

void queue_skip(struct byte_queue *queue, size_t length)
{
    length = min_of(length, queue->length);
    queue->start += length;
    queue->length -= length;
    for (; queue->start >= PAGE_ROOM; queue->start -= PAGE_ROOM)
        drop_page(queue, queue->pages.first);
    queue_truncate(queue, queue->length);
}

void queue_truncate(struct byte_queue *queue, size_t length)
{
    queue->length = length;
    if (!length)
        queue->start = 0;
    while (spare(queue) >= PAGE_ROOM)
        drop_page(queue, queue->pages.last);
}
