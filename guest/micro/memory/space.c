#include "guest/micro/memory/space.h"

#include "guest/micro/fs/file.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/task.h"
#include "guest/micro/x86/paging.h"

#define MOST_AREAS 32768
#define FIRST_CAPACITY 16

struct space *space_new(void)
{
    struct space *space = heap_new(sizeof *space);
    space->references = 1;
    space->root = paging_new_root();
    return space;
}

struct space *space_hold(struct space *space)
{
    space->references++;
    return space;
}

void space_drop(struct space *space)
{
    if (!space || --space->references > 0)
        return;
    space_unmap(space, 0, USER_END);
    paging_free_root(space->root);
    heap_free(space->areas);
    heap_free(space);
}

void space_count_pages(struct space *space, size_t count)
{
    space->resident += count;
    space->peak_resident = max_of(space->peak_resident, space->resident);
}

size_t space_index(const struct space *space, user_address address)
{
    size_t low = 0;
    size_t high = space->area_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (space->areas[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

struct area *space_find(const struct space *space, user_address address)
{
    size_t index = space_index(space, address);
    bool found = index < space->area_count && space->areas[index].start <= address;
    return found ? &space->areas[index] : NULL;
}

bool space_is_free(const struct space *space, user_address start, user_address end)
{
    size_t index = space_index(space, start);
    return index == space->area_count || space->areas[index].start >= end;
}

bool space_is_covered(const struct space *space, user_address start, user_address end)
{
    for (size_t i = space_index(space, start); start < end; i++) {
        if (i == space->area_count || space->areas[i].start > start)
            return false;
        start = space->areas[i].end;
    }
    return true;
}

user_address space_find_room_like(const struct space *space, size_t length, size_t alignment,
                                  uint64_t like)
{
    user_address ceiling = SPACE_STACK_TOP - SPACE_STACK_ROOM;
    for (size_t i = space->area_count; ceiling >= USER_START + length; i--) {
        user_address floor = i > 0 ? space->areas[i - 1].end : USER_START;
        size_t gap = (ceiling - length - like) & (alignment - 1);
        if (ceiling - length >= floor + gap)
            return ceiling - length - gap;
        if (i == 0)
            break;
        ceiling = min_of(ceiling, space->areas[i - 1].start);
    }
    return 0;
}

user_address space_find_room(const struct space *space, size_t length)
{
    return space_find_room_like(space, length, PAGE_BYTES, 0);
}

static void insert_area(struct space *space, size_t index, struct area area)
{
    if (space->area_count == space->area_capacity) {
        space->area_capacity = max_of(2 * space->area_capacity, FIRST_CAPACITY);
        space->areas = heap_resize(space->areas, space->area_count * sizeof area,
                                   space->area_capacity * sizeof area);
    }
    memmove(&space->areas[index + 1], &space->areas[index],
            (space->area_count - index) * sizeof area);
    space->areas[index] = area;
    space->area_count++;
    if (area.file)
        file_hold(area.file);
}

static void remove_areas(struct space *space, size_t index, size_t count)
{
    if (count == 0)
        return;
    for (size_t i = index; i < index + count; i++) {
        if (space->areas[i].file)
            file_drop(space->areas[i].file);
    }
    space->area_count -= count;
    memmove(&space->areas[index], &space->areas[index + count],
            (space->area_count - index) * sizeof *space->areas);
}

static int split_at(struct space *space, user_address address)
{
    struct area *lower = space_find(space, address);
    if (!lower || lower->start == address)
        return 0;
    if (space->area_count >= MOST_AREAS)
        return -ENOMEM;
    struct area upper = *lower;
    upper.start = address;
    upper.offset += address - lower->start;
    lower->end = address;
    insert_area(space, (size_t)(lower - space->areas) + 1, upper);
    return 0;
}

int space_isolate(struct space *space, user_address start, user_address end)
{
    return split_at(space, start) ?: split_at(space, end);
}

static bool continues(const struct area *lower, const struct area *upper)
{
    return lower->end == upper->start && lower->protection == upper->protection &&
           lower->shared == upper->shared && lower->wipe_on_fork == upper->wipe_on_fork &&
           lower->skip_on_fork == upper->skip_on_fork && lower->file == upper->file &&
           (!lower->file || lower->offset + (lower->end - lower->start) == upper->offset);
}

void space_merge(struct space *space, user_address start, user_address end)
{
    size_t i = space_index(space, start - 1);
    while (i + 1 < space->area_count && space->areas[i].end <= end) {
        if (continues(&space->areas[i], &space->areas[i + 1])) {
            space->areas[i].end = space->areas[i + 1].end;
            remove_areas(space, i + 1, 1);
        } else {
            i++;
        }
    }
}

static void drop_page(struct space *space, user_address address, page_entry *entry)
{
    frame_drop(paging_frame(*entry));
    paging_set(space->root, address, entry, 0);
    space->resident--;
}

void space_discard(struct space *space, user_address start, user_address end)
{
    page_entry *entry;
    for (user_address at = start; (entry = paging_next(space->root, &at, end)); at += PAGE_BYTES)
        drop_page(space, at, entry);
    paging_trim(space->root, start, end);
}

void space_reclaim(struct space *space)
{
    page_entry *entry;
    for (user_address at = 0; (entry = paging_next(space->root, &at, USER_END)); at += PAGE_BYTES) {
        if (frame_is_unused(paging_frame(*entry)))
            drop_page(space, at, entry);
    }
}

int space_write_back(struct space *space, user_address start, user_address end)
{
    int first_error = 0;
    for (size_t i = space_index(space, start); i < space->area_count; i++) {
        const struct area *area = &space->areas[i];
        if (area->start >= end)
            break;
        if (area->shared && area->file->operations->write_back) {
            int result = area->file->operations->write_back(area->file);
            first_error = first_error ?: result;
        }
    }
    return first_error;
}

int space_unmap(struct space *space, user_address start, user_address end)
{
    if (space_isolate(space, start, end) < 0)
        return -ENOMEM;
    /* In this order, so that a file can see which of its pages are no longer mapped at all. */
    space_discard(space, start, end);
    /* As on Linux, only msync and fsync can report a failure to write back. */
    space_write_back(space, start, end);
    size_t first = space_index(space, start);
    remove_areas(space, first, space_index(space, end) - first);
    return 0;
}

int space_map(struct space *space, const struct area *area)
{
    /* Copied, and its file held, because it may be one of the areas that it replaces. */
    struct area copy = *area;
    AUTO_FILE struct file *held = copy.file ? file_hold(copy.file) : NULL;
    bool takes_spare_pages = !copy.file && copy.protection == SPACE_SPARE_PROTECTION &&
                             space_is_free(space, copy.start, copy.end);
    if (space->area_count >= MOST_AREAS ||
        (!takes_spare_pages && space_unmap(space, copy.start, copy.end) < 0))
        return -ENOMEM;
    copy.file = held;
    insert_area(space, space_index(space, copy.start), copy);
    space_merge(space, copy.start, copy.end);
    return 0;
}

static void share_pages(struct space *from, struct space *to, const struct area *area)
{
    page_entry *entry;
    for (user_address at = area->start; (entry = paging_next(from->root, &at, area->end));
         at += PAGE_BYTES) {
        physical_address frame = paging_frame(*entry);
        if (!area->shared && paging_allows(*entry, PROT_WRITE)) {
            int protection = (area->protection & ~PROT_WRITE) | PROT_READ;
            paging_set(from->root, at, entry, paging_make_entry(frame, protection));
        }
        frame_hold(frame);
        *paging_entry(to->root, at, true) = *entry;
        to->resident++;
    }
}

struct space *space_copy(struct space *space)
{
    struct space *copy = heap_new(sizeof *copy);
    *copy = *space;
    copy->references = 1;
    copy->root = paging_new_root();
    copy->areas = heap_new(copy->area_capacity * sizeof *copy->areas);
    copy->area_count = 0;
    copy->resident = 0;
    for (size_t i = 0; i < space->area_count; i++) {
        const struct area *area = &space->areas[i];
        if (area->skip_on_fork)
            continue;
        insert_area(copy, copy->area_count, *area);
        if (!area->wipe_on_fork)
            share_pages(space, copy, area);
    }
    copy->peak_resident = copy->resident;
    return copy;
}

static void revoke_in_area(struct space *space, const struct area *area, physical_address frame,
                           uint64_t index)
{
    uint64_t offset = index * PAGE_BYTES - area->offset;
    if (offset >= area->end - area->start)
        return;
    page_entry *entry = paging_entry(space->root, area->start + offset, false);
    if (entry && *entry && paging_frame(*entry) == frame)
        drop_page(space, area->start + offset, entry);
}

void space_revoke_frame(physical_address frame, uint64_t index)
{
    list_for_each (process, &all_processes, struct process, link) {
        struct space *space = process->space;
        for (size_t i = 0; space && i < space->area_count; i++) {
            if (space->areas[i].file)
                revoke_in_area(space, &space->areas[i], frame, index);
        }
    }
}
