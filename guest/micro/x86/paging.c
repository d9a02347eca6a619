#include "guest/micro/x86/paging.h"

#include <sys/mman.h>

#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/x86/nucleus.h"

#define PAGE_HELD 0x200 /* ours: set in every page's entry, present or not */
#define PAGE_NO_EXECUTE (UINT64_C(1) << 63)
#define PAGE_FRAME UINT64_C(0x000ffffffffff000)

#define ENTRIES 512
#define ROOT_LEVEL 3
#define DIRECTORY_LEVEL 1
#define KERNEL_SLOT (KERNEL_BASE >> 39)

/* Beyond this many stale pages, loading the root again is cheaper than naming each. */
#define MOST_SINGLE_FLUSHES 8

static physical_address loaded_root;
static bool loaded_root_is_dead;
static user_address stale_pages[MOST_SINGLE_FLUSHES];
static size_t stale_count;

/* The bytes that one entry spans in a table of this level; a page's table is level 0. */
static uint64_t span_of(unsigned level)
{
    return PAGE_BYTES << (9 * level);
}

static page_entry *slot_in(page_entry table, unsigned level, uint64_t address)
{
    page_entry *entries = frame_pointer(table & PAGE_FRAME);
    return &entries[address / span_of(level) % ENTRIES];
}

/*
 * An agent's directory is two frames. Where an entry in the first is a huge page, the entry in the
 * second names the table that says the same in small pages. The kernel works only on those.
 */
static size_t frames_of_table(unsigned level)
{
    return level == DIRECTORY_LEVEL ? 2 : 1;
}

/* What a slot above level 0 leads to. */
static page_entry table_below(const page_entry *slot)
{
    return *slot & PAGE_HUGE ? slot[ENTRIES] : *slot;
}

static void map_huge_page(physical_address address, page_entry flags)
{
    page_entry *directory = &direct_map_directories[address / GIB];
    if (!*directory)
        *directory = heap_take_frames(1) | PAGE_TABLE;
    *slot_in(*directory, 1, address) = address | PAGE_TABLE | PAGE_HUGE | flags;
}

void paging_map_memory(physical_address start, physical_address end)
{
    /* The nucleus has mapped the first GiB. */
    for (uint64_t at = align_down(max_of(start, GIB), HUGE_PAGE_BYTES); at < end;
         at += HUGE_PAGE_BYTES)
        map_huge_page(at, 0);
}

void paging_map_device(physical_address address)
{
    map_huge_page(align_down(address, HUGE_PAGE_BYTES), PAGE_UNCACHED);
}

physical_address paging_new_root(void)
{
    physical_address root = heap_take_frames(1);
    *slot_in(root, ROOT_LEVEL, KERNEL_BASE) = boot_root[KERNEL_SLOT];
    return root;
}

static void flush_all(physical_address root)
{
    if (root == loaded_root)
        stale_count = MOST_SINGLE_FLUSHES + 1;
}

static void trim_table(physical_address root, page_entry table, unsigned level, user_address start,
                       user_address end)
{
    uint64_t span = span_of(level);
    for (user_address at = align_down(start, span); at < end; at += span) {
        page_entry *slot = slot_in(table, level, at);
        page_entry below = table_below(slot);
        if (!below)
            continue;
        if (at >= start && at + span <= end) {
            *slot = 0;
            flush_all(root);
        }
        if (level > 1)
            trim_table(root, below, level - 1, max_of(at, start), min_of(at + span, end));
        if (!*slot)
            frames_give_back(below & PAGE_FRAME, frames_of_table(level - 1));
    }
}

void paging_trim(physical_address root, user_address start, user_address end)
{
    if (end - start >= span_of(1))
        trim_table(root, root, ROOT_LEVEL, start, end);
}

void paging_free_root(physical_address root)
{
    paging_trim(root, 0, USER_END);
    if (root == loaded_root)
        loaded_root_is_dead = true;
    else
        frames_give_back(root, 1);
}

static size_t count_tables(page_entry table, unsigned level)
{
    size_t count = frames_of_table(level);
    size_t slots = level == ROOT_LEVEL ? KERNEL_SLOT : level > 0 ? ENTRIES : 0;
    for (size_t i = 0; i < slots; i++) {
        page_entry below = table_below(slot_in(table, level, i * span_of(level)));
        count += below ? count_tables(below, level - 1) : 0;
    }
    return count;
}

size_t paging_count_tables(physical_address root)
{
    return count_tables(root, ROOT_LEVEL);
}

static page_entry *walk(physical_address root, user_address address, unsigned last, bool create)
{
    page_entry table = root;
    for (unsigned level = ROOT_LEVEL; level > last; level--) {
        page_entry *slot = slot_in(table, level, address);
        if (!*slot) {
            if (!create)
                return NULL;
            *slot = heap_take_frames(frames_of_table(level - 1)) | PAGE_TABLE;
        }
        table = table_below(slot);
    }
    return slot_in(table, last, address);
}

page_entry *paging_entry(physical_address root, user_address address, bool create)
{
    return walk(root, address, 0, create);
}

page_entry *paging_next(physical_address root, user_address *address, user_address end)
{
    while (*address < end) {
        unsigned level = ROOT_LEVEL;
        page_entry *slot = slot_in(root, level, *address);
        while (*slot && level > 0)
            slot = slot_in(table_below(slot), --level, *address);
        if (*slot)
            return slot;
        /* Run along this table's empty entries without walking down to it again. */
        do
            *address = align_down(*address, span_of(level)) + span_of(level);
        while (*address < end && *address % span_of(level + 1) != 0 && !*++slot);
    }
    return NULL;
}

page_entry paging_make_entry(physical_address frame, int protection)
{
    page_entry entry = frame | PAGE_HELD | PAGE_USER | PAGE_ACCESSED;
    if (protection != PROT_NONE)
        entry |= PAGE_PRESENT;
    if (protection & PROT_WRITE)
        entry |= PAGE_WRITABLE | PAGE_DIRTY;
    if (!(protection & PROT_EXEC))
        entry |= PAGE_NO_EXECUTE;
    return entry;
}

physical_address paging_frame(page_entry entry)
{
    return entry & PAGE_FRAME;
}

bool paging_allows(page_entry entry, int access)
{
    return (entry & PAGE_PRESENT) && (!(access & PROT_WRITE) || (entry & PAGE_WRITABLE)) &&
           !((access & PROT_EXEC) && (entry & PAGE_NO_EXECUTE));
}

static bool is_one_huge_page(const page_entry *entries)
{
    if (!(entries[0] & PAGE_PRESENT) || paging_frame(entries[0]) % HUGE_PAGE_BYTES != 0)
        return false;
    for (size_t i = 1; i < ENTRIES; i++) {
        if (entries[i] != entries[0] + i * PAGE_BYTES)
            return false;
    }
    return true;
}

void paging_join(physical_address root, user_address start, user_address end)
{
    const page_entry *first;
    for (user_address at = align_down(start, HUGE_PAGE_BYTES);
         (first = paging_next(root, &at, end));
         at = align_down(at, HUGE_PAGE_BYTES) + HUGE_PAGE_BYTES) {
        page_entry *slot = walk(root, at, DIRECTORY_LEVEL, false);
        if (at % HUGE_PAGE_BYTES != 0 || (*slot & PAGE_HUGE) || !is_one_huge_page(first))
            continue;
        slot[ENTRIES] = *slot;
        *slot = *first | PAGE_HUGE;
        flush_all(root);
    }
}

static void split(physical_address root, user_address address)
{
    page_entry *slot = walk(root, address, DIRECTORY_LEVEL, false);
    if (*slot & PAGE_HUGE) {
        *slot = table_below(slot);
        flush_all(root);
    }
}

void paging_set(physical_address root, user_address address, page_entry *entry, page_entry value)
{
    page_entry old = *entry;
    if (old == value)
        return;
    split(root, address);
    *entry = value;
    /* An old entry that merely lacks the right to write costs at most one needless fault. */
    bool harmless = !(old & PAGE_PRESENT) || value == (old | PAGE_WRITABLE | PAGE_DIRTY);
    if (harmless || root != loaded_root || stale_count > MOST_SINGLE_FLUSHES)
        return;
    if (stale_count < MOST_SINGLE_FLUSHES)
        stale_pages[stale_count] = address;
    stale_count++;
}

void paging_enter(physical_address root)
{
    if (root != loaded_root || stale_count > MOST_SINGLE_FLUSHES)
        nucleus_call(nucleus_load_root, root, 0);
    else if (stale_count > 0)
        nucleus_call(nucleus_flush_pages, (uintptr_t)stale_pages, stale_count);
    if (loaded_root_is_dead)
        frames_give_back(loaded_root, 1);
    loaded_root_is_dead = false;
    loaded_root = root;
    stale_count = 0;
}
