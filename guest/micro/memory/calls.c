#include "guest/micro/memory/calls.h"

#include <sys/mman.h>

#include "guest/micro/fs/fd.h"
#include "guest/micro/fs/fs.h"
#include "guest/micro/memory/fault.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/process/task.h"
#include "guest/micro/x86/paging.h"

#define PROT_ALL (PROT_READ | PROT_WRITE | PROT_EXEC)
#define LOW_AREA_START GIB /* for MAP_32BIT */
#define LOW_AREA_END (2 * GIB)
/*
 * Memory is promised freely, as by Linux, which refuses only a writable mapping that its whole RAM
 * could not hold. A guest's RAM is small by choice, so we use a server's measure.
 */
#define LARGEST_PROMISE (64 * GIB)

/* The end of a page-aligned range that lies in the agent's half, or 0. */
static user_address range_end(user_address start, size_t length)
{
    if (start % PAGE_BYTES || start >= USER_END || length > USER_END - start)
        return 0;
    return max_of(align_up(start + length, PAGE_BYTES), length ? 0 : USER_START);
}

static bool can_promise(const struct space *space, size_t length, bool needs_ram)
{
    if (needs_ram && length > max_of(LARGEST_PROMISE, frames_total() * PAGE_BYTES))
        return false;
    uint64_t limit = current->process->limits[RLIMIT_AS].rlim_cur;
    for (size_t i = 0; limit != RLIM_INFINITY && i < space->area_count; i++)
        length += space->areas[i].end - space->areas[i].start;
    return length <= limit;
}

long sys_brk(user_address end)
{
    struct space *space = current->process->space;
    if (end < space->heap_start || end >= USER_END)
        return (long)space->heap_end;
    struct area more = {
        .start = align_up(space->heap_end, PAGE_BYTES),
        .end = align_up(end, PAGE_BYTES),
        .protection = PROT_READ | PROT_WRITE,
    };
    if (more.end > more.start) {
        if (!space_is_free(space, more.start, more.end) ||
            !can_promise(space, more.end - more.start, true) || space_map(space, &more) < 0)
            return (long)space->heap_end;
        fault_ahead_of_heap(space, more.start, more.end);
    } else if (more.end < more.start && space_unmap(space, more.end, more.start) < 0) {
        return (long)space->heap_end;
    }
    space->heap_end = end;
    return (long)end;
}

static long place_low(const struct space *space, size_t length)
{
    user_address start = LOW_AREA_START;
    while (start + length <= LOW_AREA_END && !space_is_free(space, start, start + length))
        start = space->areas[space_index(space, start)].end;
    return start + length <= LOW_AREA_END ? (long)start : -ENOMEM;
}

/*
 * A long mapping starts within its huge page as `like` does, so that frames which adjoin from there
 * can be joined. One of half a huge page, such as Python's arenas, splits only one when it goes.
 */
static long place_like(const struct space *space, size_t length, uint64_t like)
{
    user_address start;
    if (like && length >= HUGE_PAGE_BYTES)
        start = space_find_room_like(space, length, HUGE_PAGE_BYTES, like);
    else if (length == HUGE_PAGE_BYTES / 2 || length % HUGE_PAGE_BYTES == 0)
        start = space_find_room_like(space, length, min_of(length, HUGE_PAGE_BYTES), 0);
    else
        start = space_find_room(space, length);
    return (long)start ?: -ENOMEM;
}

static long place(const struct space *space, user_address hint, size_t length, int flags,
                  uint64_t like)
{
    if (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) {
        if (hint % PAGE_BYTES)
            return -EINVAL;
        if (hint < USER_START)
            return -EPERM;
        if (!range_end(hint, length))
            return -ENOMEM;
        if ((flags & MAP_FIXED_NOREPLACE) && !space_is_free(space, hint, hint + length))
            return -EEXIST;
        return (long)hint;
    }
    hint = align_down(hint, PAGE_BYTES);
    if (hint >= USER_START && range_end(hint, length) &&
        hint + length <= SPACE_STACK_TOP - SPACE_STACK_ROOM &&
        space_is_free(space, hint, hint + length))
        return (long)hint;
    if (flags & MAP_32BIT)
        return place_low(space, length);
    return place_like(space, length, like);
}

static bool may_write_through(const struct file *file)
{
    return (file->flags & O_ACCMODE) == O_RDWR;
}

/* Sets *file to what the mapping shows, with a reference, or to NULL for private zeros. */
static int find_backing(const struct area *area, size_t length, int flags, int fd,
                        struct file **file)
{
    if (!(flags & MAP_ANONYMOUS)) {
        *file = fd_get(fd);
        if (!*file)
            return -EBADF;
        if (((*file)->flags & O_ACCMODE) == O_WRONLY ||
            (area->shared && (area->protection & PROT_WRITE) && !may_write_through(*file)))
            return -EACCES;
        if (!fs_is_zero_device(*file))
            return (*file)->operations->get_pages ? 0 : -ENODEV;
        file_drop(*file);
    }
    *file = area->shared ? fs_new_memory_file("zero", area->offset + length) : NULL;
    return 0;
}

/* The frame of image memory that a long private mapping starts with, or 0. */
static physical_address first_image_frame(const struct area *area, size_t length)
{
    struct file *file = area->file;
    physical_address frame;
    if (!file || area->shared || area->protection == PROT_NONE || length < HUGE_PAGE_BYTES ||
        file->operations->get_pages(file, area->offset / PAGE_BYTES, 1, false, &frame) != 1)
        return 0;
    frame_drop(frame);
    return frame_is_counted(frame) ? 0 : frame;
}

long sys_mmap(user_address hint, size_t length, int protection, int flags, int fd, size_t offset)
{
    struct space *space = current->process->space;
    int type = flags & MAP_TYPE;
    if (length == 0 || offset % PAGE_BYTES || type < MAP_SHARED || type > MAP_SHARED_VALIDATE)
        return -EINVAL;
    if (length > USER_END || (flags & MAP_HUGETLB))
        return -ENOMEM;
    length = align_up(length, PAGE_BYTES);
    struct area area = {
        .protection = protection & PROT_ALL,
        .shared = type != MAP_PRIVATE,
        .offset = flags & MAP_ANONYMOUS ? 0 : offset,
    };
    if (area.offset > INT64_MAX - length)
        return -EOVERFLOW;

    AUTO_FILE struct file *file = NULL;
    int result = find_backing(&area, length, flags, fd, &file);
    if (result < 0)
        return result;
    area.file = file;
    long start = place(space, hint, length, flags, first_image_frame(&area, length));
    if (start < 0)
        return start;
    area.start = (user_address)start;
    area.end = area.start + length;
    bool needs_ram =
        (flags & MAP_ANONYMOUS) && (protection & PROT_WRITE) && !(flags & MAP_NORESERVE);
    if (!can_promise(space, length, needs_ram) || space_map(space, &area) < 0)
        return -ENOMEM;
    if (!(flags & MAP_STACK))
        (hint || file ? fault_ahead : fault_ahead_of_heap)(space, area.start, area.end);
    return start;
}

long sys_munmap(user_address start, size_t length)
{
    user_address end = range_end(start, length);
    return end && length ? space_unmap(current->process->space, start, end) : -EINVAL;
}

static int protect_area(struct space *space, struct area *area, int protection)
{
    if (area->shared && (protection & ~area->protection & PROT_WRITE)) {
        if (!may_write_through(area->file))
            return -EACCES;
        /* The file must be asked again, for pages that can be written. */
        space_discard(space, area->start, area->end);
    }
    area->protection = protection;
    page_entry *entry;
    for (user_address at = area->start; (entry = paging_next(space->root, &at, area->end));
         at += PAGE_BYTES) {
        physical_address frame = paging_frame(*entry);
        page_entry changed = paging_make_entry(frame, fault_page_protection(area, frame));
        paging_set(space->root, at, entry, changed);
    }
    paging_join(space->root, area->start, area->end);
    return 0;
}

/*
 * Checks the range of a call that works on mapped memory: its end, 0 if it is empty, or an error.
 */
static long mapped_range_end(user_address start, size_t length)
{
    if (start % PAGE_BYTES)
        return -EINVAL;
    if (length == 0)
        return 0;
    user_address end = range_end(start, length);
    return end && space_is_covered(current->process->space, start, end) ? (long)end : -ENOMEM;
}

/* Gives each area in the range to `change`, after cutting those that cross its ends. */
static long change_areas(user_address start, size_t length, int argument,
                         int (*change)(struct space *space, struct area *area, int argument))
{
    struct space *space = current->process->space;
    long checked = mapped_range_end(start, length);
    if (checked <= 0)
        return checked;
    user_address end = (user_address)checked;
    int result = space_isolate(space, start, end);
    for (size_t i = space_index(space, start); result == 0 && i < space_index(space, end); i++)
        result = change(space, &space->areas[i], argument);
    space_merge(space, start, end);
    return result;
}

long sys_mprotect(user_address start, size_t length, int protection)
{
    if (protection & ~(PROT_ALL | PROT_GROWSDOWN))
        return -EINVAL;
    return change_areas(start, length, protection & PROT_ALL, protect_area);
}

static int advise_on_fork(struct space *space, struct area *area, int advice)
{
    (void)space;
    if (advice == MADV_WIPEONFORK && area->file)
        return -EINVAL;
    if (advice == MADV_WIPEONFORK || advice == MADV_KEEPONFORK)
        area->wipe_on_fork = advice == MADV_WIPEONFORK;
    else
        area->skip_on_fork = advice == MADV_DONTFORK;
    return 0;
}

long sys_madvise(user_address start, size_t length, int advice)
{
    long end = mapped_range_end(start, length);
    switch (advice) {
    case MADV_DONTFORK:
    case MADV_DOFORK:
    case MADV_WIPEONFORK:
    case MADV_KEEPONFORK:
        return change_areas(start, length, advice, advise_on_fork);
    case MADV_DONTNEED:
    case MADV_FREE:
        if (end > 0)
            space_discard(current->process->space, start, (user_address)end);
        break;
    case MADV_NORMAL ... MADV_WILLNEED:
    case MADV_MERGEABLE ... MADV_DODUMP:
    case MADV_COLD ... MADV_POPULATE_WRITE:
        break;
    default:
        return -EINVAL;
    }
    return end < 0 ? end : 0;
}

static void move_pages(struct space *space, user_address from, user_address end, user_address to)
{
    space_discard(space, to, to + (end - from)); /* any spare pages */
    page_entry *entry;
    for (user_address at = from; (entry = paging_next(space->root, &at, end)); at += PAGE_BYTES) {
        *paging_entry(space->root, to + (at - from), true) = *entry;
        paging_set(space->root, at, entry, 0);
    }
    paging_join(space->root, to, to + (end - from));
}

long sys_mremap(user_address start, size_t length, size_t new_length, int flags,
                user_address new_start)
{
    struct space *space = current->process->space;
    bool fixed = flags & MREMAP_FIXED;
    user_address end = range_end(start, length);
    if (!end || !length || !new_length || new_length > USER_END ||
        (flags & ~(MREMAP_MAYMOVE | MREMAP_FIXED)) || (fixed && !(flags & MREMAP_MAYMOVE)))
        return -EINVAL;
    length = end - start;
    new_length = align_up(new_length, PAGE_BYTES);
    const struct area *old = space_find(space, start);
    if (!old || old->end < start + min_of(length, new_length))
        return -EFAULT;
    if (!fixed && new_length <= length)
        return space_unmap(space, start + new_length, end) ?: (long)start;
    if (new_length > length && !can_promise(space, new_length - length, !old->file))
        return -ENOMEM;

    struct area area = *old;
    if (!fixed && range_end(start, new_length) && space_is_free(space, end, start + new_length)) {
        area.offset += end - area.start;
        area.start = end;
        area.end = start + new_length;
        return space_map(space, &area) ?: (long)start;
    }
    if (!(flags & MREMAP_MAYMOVE))
        return -ENOMEM;
    long target = place(space, fixed ? new_start : 0, new_length, fixed ? MAP_FIXED : 0, start);
    if (target < 0)
        return target;
    area.offset += start - area.start;
    area.start = (user_address)target;
    area.end = area.start + new_length;
    if (area.start < end && start < area.end)
        return -EINVAL;
    if (space_map(space, &area) < 0)
        return -ENOMEM;
    move_pages(space, start, start + min_of(length, new_length), area.start);
    return space_unmap(space, start, end) ?: target;
}

long sys_msync(user_address start, size_t length, int flags)
{
    if ((flags & ~(MS_ASYNC | MS_SYNC | MS_INVALIDATE)) ||
        ((flags & MS_ASYNC) && (flags & MS_SYNC)))
        return -EINVAL;
    long end = mapped_range_end(start, length);
    return end <= 0 ? end : space_write_back(current->process->space, start, (user_address)end);
}

long sys_mincore(user_address start, size_t length, user_address vector)
{
    long end = mapped_range_end(start, length);
    for (user_address at = start; (long)at < end; at += PAGE_BYTES) {
        const page_entry *entry = paging_entry(current->process->space->root, at, false);
        uint8_t resident = entry && *entry;
        if (user_write(vector++, &resident, sizeof resident) < 0)
            return -EFAULT;
    }
    return end < 0 ? end : 0;
}

/* Also munlock: there is no swap, so only the range can be wrong. */
long sys_mlock(user_address start, size_t length)
{
    long end = mapped_range_end(align_down(start, PAGE_BYTES), length + start % PAGE_BYTES);
    return end < 0 ? end : 0;
}
