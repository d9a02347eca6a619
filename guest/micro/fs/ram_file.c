/* Files in RAM: frames, over an original in image memory, over zeros. */
#include "guest/micro/fs/handle.h"
#include "guest/micro/fs/ram.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/memory/space.h"
#include "guest/micro/process/time.h"

#define BLOCKS_IN_PAGE (PAGE_BYTES / S_BLKSIZE)
/* A fault costs far more than a few pages that may never be written. */
#define PAGES_AHEAD 16
#define WRITE_SEALS (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)
#define ALL_SEALS (F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | WRITE_SEALS)

/* The frame of image memory that is exactly this page of the original, or 0. */
static physical_address original_frame(const struct ram_node *ram, uint64_t index)
{
    const uint8_t *bytes;
    size_t length = extent_page(&ram->file.original, index, &bytes);

    return length == PAGE_BYTES && (uintptr_t)bytes % PAGE_BYTES == 0 ? frame_address(bytes) : 0;
}

static void unmap_original(const struct ram_node *ram, uint64_t index)
{
    if (ram->file.original_mapped && original_frame(ram, index))
        space_revoke_frame(original_frame(ram, index), index);
}

/* The file's own frame for a page, made now if need be. 0 if RAM is full. */
static physical_address own_frame(struct ram_node *ram, uint64_t index)
{
    physical_address frame = pages_find(&ram->file.pages, index);
    if (frame)
        return frame;

    frame = frame_new();
    if (!frame)
        return 0;
    const uint8_t *bytes;
    size_t length = extent_page(&ram->file.original, index, &bytes);
    if (length > 0)
        memcpy(frame_pointer(frame), bytes, length);
    unmap_original(ram, index);
    pages_add(&ram->file.pages, index, frame);
    return frame;
}

/* The same for a call that can fail with ENOSPC, as a fault cannot. */
static physical_address frame_to_write(struct ram_node *ram, uint64_t index)
{
    return ram_make_room(1) ? own_frame(ram, index) : pages_find(&ram->file.pages, index);
}

/* Reads no further than the end of the page that `position` is in. */
static long read_page(const struct ram_node *ram, struct io *io, uint64_t position)
{
    size_t offset = position % PAGE_BYTES;
    size_t wanted = min_of(PAGE_BYTES - offset, ram->node.size - position);
    physical_address frame = pages_find(&ram->file.pages, position / PAGE_BYTES);
    if (frame)
        return io_put(io, (uint8_t *)frame_pointer(frame) + offset, wanted);

    const uint8_t *bytes;
    size_t length = extent_page(&ram->file.original, position / PAGE_BYTES, &bytes);
    if (offset < length)
        return io_put(io, bytes + offset, min_of(wanted, length - offset));
    return io_put_zeros(io, wanted);
}

static long ram_read(struct handle *handle, struct io *io, uint64_t position)
{
    uint64_t at = position;

    while (io->left > 0 && at < handle->node->size) {
        long count = read_page(ram_of(handle->node), io, at);
        if (count < 0)
            return at > position ? (long)(at - position) : count;
        at += (uint64_t)count;
    }
    return (long)(at - position);
}

static bool seals_forbid_size(const struct ram_node *ram, uint64_t size)
{
    return (size > ram->node.size && (ram->file.seals & F_SEAL_GROW)) ||
           (size < ram->node.size && (ram->file.seals & F_SEAL_SHRINK));
}

static long ram_write(struct handle *handle, struct io *io, uint64_t *position)
{
    struct ram_node *ram = ram_of(handle->node);
    uint64_t at = *position;
    long count = 0;

    if ((ram->file.seals & WRITE_SEALS) ||
        seals_forbid_size(ram, max_of(at + io->left, ram->node.size)))
        return -EPERM;
    while (io->left > 0 && count >= 0) {
        physical_address frame = frame_to_write(ram, at / PAGE_BYTES);
        size_t offset = at % PAGE_BYTES;
        count = frame ? io_get(io, (uint8_t *)frame_pointer(frame) + offset, PAGE_BYTES - offset)
                      : -ENOSPC;
        if (count > 0) {
            at += (uint64_t)count;
            ram->node.size = max_of(ram->node.size, at);
        }
    }
    if (at == *position)
        return count;
    node_mark_modified(&ram->node);
    return (long)(at - *position);
}

static void cut_original(struct ram_node *ram, uint64_t length)
{
    struct extent *original = &ram->file.original;
    const uint8_t *tail;

    if (length >= original->length)
        return;
    for (uint64_t index = length / PAGE_BYTES; index < pages_in(original->length); index++)
        unmap_original(ram, index);
    extent_page(original, length / PAGE_BYTES, &tail);
    original->tail = tail;
    original->length = length;
}

static int resize(struct ram_node *ram, uint64_t size)
{
    uint64_t kept = min_of(size, ram->node.size);

    if (seals_forbid_size(ram, size))
        return -EPERM;
    if (size <= ram->node.size) {
        cut_original(ram, size);
        pages_remove(&ram->file.pages, pages_in(size), NO_PAGE);
    }
    pages_zero(&ram->file.pages, kept, align_up(kept, PAGE_BYTES));
    ram->node.size = size;
    node_mark_modified(&ram->node);
    return 0;
}

static void set_time(struct timespec *time, struct timespec wanted, struct timespec now)
{
    if (wanted.tv_nsec != UTIME_OMIT)
        *time = wanted.tv_nsec == UTIME_NOW ? now : wanted;
}

int ram_change(struct entry *entry, struct handle *handle, const struct change *change)
{
    (void)handle;
    struct node *node = entry->node;

    if (change->parts & CHANGE_SIZE)
        return resize(ram_of(node), change->size);
    node_mark_changed(node);
    if (change->parts & CHANGE_MODE)
        node->mode = (node->mode & S_IFMT) | change->mode;
    if (change->parts & CHANGE_OWNER)
        node->owner = change->owner;
    if (change->parts & CHANGE_GROUP)
        node->group = change->group;
    if ((change->parts & (CHANGE_OWNER | CHANGE_GROUP)) && !S_ISDIR(node->mode))
        node->mode &= ~(mode_t)(node->mode & S_IXGRP ? S_ISUID | S_ISGID : S_ISUID);
    if (change->parts & CHANGE_TIMES) {
        set_time(&node->accessed, change->accessed, node->changed);
        set_time(&node->modified, change->modified, node->changed);
    }
    return 0;
}

static int ram_open(struct handle *handle)
{
    return handle->file.flags & O_TRUNC ? resize(ram_of(handle->node), 0) : 0;
}

static int ram_allocate(struct handle *handle, bool grows, uint64_t start, uint64_t end)
{
    struct ram_node *ram = ram_of(handle->node);
    uint64_t size = grows ? max_of(end, ram->node.size) : ram->node.size;

    if (seals_forbid_size(ram, size))
        return -EPERM;
    size_t pages = pages_in(end) - start / PAGE_BYTES;
    if (pages > ram->file.pages.count && !ram_make_room(pages - ram->file.pages.count))
        return -ENOSPC;
    for (uint64_t index = start / PAGE_BYTES; index < pages_in(end); index++) {
        if (!frame_to_write(ram, index))
            return -ENOSPC;
    }
    return size > ram->node.size ? resize(ram, size) : 0;
}

static long ram_get_pages(struct handle *handle, uint64_t index, size_t count, bool for_writing,
                          physical_address *frames)
{
    struct ram_node *ram = ram_of(handle->node);
    bool plentiful = frames_available() > frames_total() / 2;
    size_t own_at_once = for_writing && plentiful ? PAGES_AHEAD : 1;
    size_t given = 0;

    if (index >= pages_in(ram->node.size))
        return -ENXIO;
    if (for_writing && (ram->file.seals & F_SEAL_WRITE))
        return -EIO;
    for (count = min_of(count, pages_in(ram->node.size) - index); given < count; given++) {
        physical_address frame = pages_find(&ram->file.pages, index + given);
        if (!frame && !for_writing) {
            frame = original_frame(ram, index + given);
            ram->file.original_mapped |= frame != 0;
        }
        if (!frame && given < own_at_once)
            frame = own_frame(ram, index + given);
        if (!frame)
            break;
        frame_hold(frame);
        frames[given] = frame;
    }
    return given > 0 ? (long)given : -ENOMEM;
}

static long ram_read_link(struct entry *entry, char *target)
{
    const struct extent *original = &ram_of(entry->node)->file.original;

    if (original->length > 0)
        memcpy(target, original->tail, original->length);
    return (long)strnlen(target, original->length);
}

static int ram_refresh(struct entry *entry, struct handle *handle)
{
    (void)handle;
    struct ram_node *ram = ram_of(entry->node);
    uint64_t pages = min_of(ram->file.pages.count + pages_in(ram->file.original.length),
                            max_of(ram->file.pages.count, pages_in(ram->node.size)));

    ram->node.blocks = S_ISREG(ram->node.mode) ? pages * BLOCKS_IN_PAGE : 0;
    return 0;
}

long ram_control_seals(struct file *file, int command, unsigned seals)
{
    struct handle *handle = handle_of_regular(file);
    if (!handle || handle->node->operations != &ram_file_operations)
        return -EINVAL;

    struct ram_node *ram = ram_of(handle->node);
    unsigned present = ram->file.sealable ? ram->file.seals : F_SEAL_SEAL;
    if (command == F_GET_SEALS)
        return present;
    if (seals & ~(unsigned)ALL_SEALS)
        return -EINVAL;
    if (!file_is_writable(file) || (present & F_SEAL_SEAL))
        return -EPERM;
    ram->file.seals |= seals;
    return 0;
}

static void ram_release(struct node *node)
{
    pages_free(&ram_of(node)->file.pages);
    heap_free(ram_of(node));
}

const struct node_operations ram_file_operations = {
    .read_link = ram_read_link,
    .refresh = ram_refresh,
    .change = ram_change,
    .open = ram_open,
    .read = ram_read,
    .write = ram_write,
    .allocate = ram_allocate,
    .get_pages = ram_get_pages,
    .release = ram_release,
};
