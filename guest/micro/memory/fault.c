/*
 * Under PVM a fault costs as much as clearing a hundred pages or mapping ten thousand. So each one
 * also does the work for its neighbours, for as long as memory is plentiful. When it runs out, the
 * zeros that were never used are taken back: see space_reclaim.
 */
#include "guest/micro/memory/fault.h"

#include <sys/mman.h>

#include "guest/micro/fs/file.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/huge.h"
#include "guest/micro/process/exit.h"
#include "guest/micro/process/task.h"
#include "guest/micro/x86/paging.h"

/* In pages. Each window is aligned to its size. */
#define FIRST_STRIDE 32
#define LONGEST_STRIDE 512
#define COPY_WINDOW 8
#define FILE_BATCH 128

/* How much of a new mapping is filled at once, in bytes. */
#define ZEROS_AHEAD MIB
#define ZEROS_AHEAD_LARGEST_MAPPING (2 * MIB)
#define COPIES_AHEAD (2 * MIB) /* a program writes to nearly all its data as it starts */

struct range {
    user_address start;
    user_address end;
};

static bool memory_is_plentiful(void)
{
    return frames_available() > frames_total() / 4;
}

static struct range window_around(const struct area *area, user_address page, size_t pages)
{
    user_address start = align_down(page, pages * PAGE_BYTES);
    return (struct range){max_of(start, area->start),
                          min_of(start + pages * PAGE_BYTES, area->end)};
}

int fault_page_protection(const struct area *area, physical_address frame)
{
    if (!(area->protection & PROT_WRITE) || area->shared || frame_is_exclusive(frame))
        return area->protection;
    return (area->protection & ~PROT_WRITE) | PROT_READ;
}

/* Takes over the reference to `frame`. A page that is already mapped stays as it is. */
static void install(struct space *space, const struct area *area, user_address page,
                    physical_address frame)
{
    page_entry *entry = paging_entry(space->root, page, true);
    if (*entry) {
        frame_drop(frame);
        return;
    }
    *entry = paging_make_entry(frame, fault_page_protection(area, frame));
    space_count_pages(space, 1);
}

static int map_zeros(struct space *space, const struct area *area, struct range range)
{
    for (user_address page = range.start; page < range.end; page += PAGE_BYTES) {
        if (*paging_entry(space->root, page, true))
            continue;
        physical_address frame = frame_new();
        if (!frame)
            return -ENOMEM;
        frame_note_guess(frame);
        install(space, area, page, frame);
    }
    return 0;
}

/* Maps from the start of the range for as long as the file gives image memory, which is free. */
static int map_file(struct space *space, const struct area *area, struct range range)
{
    bool for_writing = area->shared && (area->protection & PROT_WRITE);
    physical_address frames[FILE_BATCH];
    user_address page = range.start;
    while (page < range.end) {
        uint64_t index = (area->offset + (page - area->start)) / PAGE_BYTES;
        size_t wanted = min_of((range.end - page) / PAGE_BYTES, FILE_BATCH);
        long got =
            area->file->operations->get_pages(area->file, index, wanted, for_writing, frames);
        if (got <= 0 && page == range.start)
            return (int)got;
        for (long i = 0; i < got; i++, page += PAGE_BYTES)
            install(space, area, page, frames[i]);
        if (got <= 0 || frame_is_counted(frames[got - 1]))
            break;
    }
    paging_join(space->root, range.start, page);
    return 0;
}

/* Makes the mapped private pages in the range writable. A shared frame is copied, or left alone. */
static int own_pages(struct space *space, const struct area *area, struct range range, bool copy)
{
    page_entry *entry;
    for (user_address page = range.start; (entry = paging_next(space->root, &page, range.end));
         page += PAGE_BYTES) {
        physical_address frame = paging_frame(*entry);
        if (!frame_is_exclusive(frame)) {
            if (!copy)
                continue;
            physical_address own = frame_copy(frame);
            if (!own)
                return -ENOMEM;
            frame_drop(frame);
            frame = own;
        }
        paging_set(space->root, page, entry, paging_make_entry(frame, area->protection));
    }
    return 0;
}

/* The stride doubles while the faults walk upwards, as they do through a large new buffer. */
static void map_zeros_around(struct space *space, struct area *area, user_address page)
{
    bool sequential = page == area->next_fault;
    area->stride = sequential ? min_of(2 * area->stride, LONGEST_STRIDE) : FIRST_STRIDE;
    struct range range = window_around(area, page, area->stride);
    area->next_fault = range.end;
    user_address block = align_down(page, HUGE_PAGE_BYTES);
    if (!huge_is_likely(space, block) || !huge_fill(space, area, block))
        map_zeros(space, area, range);
}

static int fill_page(struct space *space, struct area *area, user_address page, int access)
{
    struct range only = {page, page + PAGE_BYTES};
    page_entry *entry = paging_entry(space->root, page, true);
    if (!*entry && !area->file) {
        if (memory_is_plentiful())
            map_zeros_around(space, area, page);
        int result = map_zeros(space, area, only);
        frame_note_use(paging_frame(*entry));
        return result;
    }
    if (!*entry) {
        int result = map_file(space, area, (struct range){page, area->end});
        if (result < 0)
            return result;
    }
    if (paging_allows(*entry, access))
        return 0;
    if (memory_is_plentiful())
        own_pages(space, area, window_around(area, page, COPY_WINDOW), true);
    own_pages(space, area, window_around(area, page, LONGEST_STRIDE), false);
    paging_join(space->root, only.start, only.end);
    return own_pages(space, area, only, true);
}

static struct area *grow_stack(struct space *space, user_address page)
{
    uint64_t limit = min_of(current->process->limits[RLIMIT_STACK].rlim_cur, SPACE_STACK_ROOM);
    user_address floor = space->stack_top - align_down(limit, PAGE_BYTES);
    size_t above = space_index(space, page);
    if (page < floor || page >= space->stack_top || above == space->area_count ||
        space->areas[above].file)
        return NULL;
    if (above > 0)
        floor = max_of(floor, space->areas[above - 1].end);
    struct area *stack = &space->areas[above];
    stack->start = max_of(align_down(page, FIRST_STRIDE * PAGE_BYTES), floor);
    return stack;
}

int fault_resolve(struct space *space, user_address address, int access)
{
    user_address page = align_down(address, PAGE_BYTES);
    struct area *area = space_find(space, page) ?: grow_stack(space, page);
    if (!area)
        return -EFAULT;
    /* The hardware can read whatever it can write or execute. */
    if (access == PROT_READ ? area->protection == PROT_NONE : !(area->protection & access))
        return -EACCES;
    for (;;) {
        int result = fill_page(space, area, page, access);
        if (result != -ENOMEM || !exit_kill_for_memory())
            return result;
    }
}

void fault_ahead(struct space *space, user_address start, user_address end)
{
    const struct area *area = space_find(space, start);
    if (area->protection == PROT_NONE || !memory_is_plentiful())
        return;
    bool is_data = !area->shared && (area->protection & PROT_WRITE);
    if (area->file) {
        map_file(space, area, (struct range){start, end});
        if (is_data && end - start <= COPIES_AHEAD)
            own_pages(space, area, (struct range){start, end}, true);
    } else if (is_data && end - start <= ZEROS_AHEAD_LARGEST_MAPPING) {
        map_zeros(space, area, (struct range){start, min_of(end, start + ZEROS_AHEAD)});
    }
}

void fault_ahead_of_heap(struct space *space, user_address start, user_address end)
{
    if (end - start <= ZEROS_AHEAD_LARGEST_MAPPING && memory_is_plentiful()) {
        const struct area *area = space_find(space, start);
        for (user_address block = align_down(start, HUGE_PAGE_BYTES); block < end;
             block += HUGE_PAGE_BYTES) {
            if (huge_is_likely(space, block))
                huge_fill_ahead(space, area, block);
        }
    }
    fault_ahead(space, start, end);
}
