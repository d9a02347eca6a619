/*
 * An address space: sorted areas that say what each address means, over page tables that cache it.
 */
#pragma once

#include <sys/mman.h>

#include "guest/micro/lib/base.h"
#include "guest/micro/x86/layout.h"

#define SPACE_STACK_TOP (USER_END - PAGE_BYTES)
/* Nothing is placed this close to the top unasked, so that the stack can grow. */
#define SPACE_STACK_ROOM (256 * MIB)
/* Of the pages that may be mapped outside any area: see huge.h. */
#define SPACE_SPARE_PROTECTION (PROT_READ | PROT_WRITE)

struct file;

struct area {
    user_address start;
    user_address end;
    int protection;          /* PROT_* */
    bool shared;             /* writes reach the file */
    bool wipe_on_fork;       /* MADV_WIPEONFORK */
    bool skip_on_fork;       /* MADV_DONTFORK */
    struct file *file;       /* NULL for private zeros */
    uint64_t offset;         /* in the file, of `start` */
    user_address next_fault; /* where a sequential walk would fault next */
    size_t stride;           /* pages mapped at the last fault */
};

struct space {
    unsigned references;
    physical_address root; /* of the page tables */
    struct area *areas;
    size_t area_count;
    size_t area_capacity;
    size_t resident; /* pages mapped */
    size_t peak_resident;
    /* The only blocks that may have spare pages: one for each way that a heap grows, or 0. */
    user_address spare_below;
    user_address spare_above;
    user_address heap_start;
    user_address heap_end;
    user_address stack_top;
    user_address arguments_start; /* the strings of argv, then those of envp */
    user_address environment_start;
    user_address environment_end;
};

struct space *space_new(void);
struct space *space_hold(struct space *space);
void space_drop(struct space *space);
/* For fork: private pages become copy-on-write on both sides. */
struct space *space_copy(struct space *space);
/* Notes that this many more pages are mapped. */
void space_count_pages(struct space *space, size_t count);

/* The area that holds `address`, or NULL. Any change to the space moves its areas. */
struct area *space_find(const struct space *space, user_address address);
/* The index of the first area that ends after `address`. */
size_t space_index(const struct space *space, user_address address);
bool space_is_free(const struct space *space, user_address start, user_address end);
bool space_is_covered(const struct space *space, user_address start, user_address end);
/* The highest free range of `length` bytes below the stack, or 0. */
user_address space_find_room(const struct space *space, size_t length);
/* The same, but one that starts as far beyond a multiple of `alignment` as `like` is. */
user_address space_find_room_like(const struct space *space, size_t length, size_t alignment,
                                  uint64_t like);

/* Ranges are page-aligned and below USER_END. These return 0, or -ENOMEM for too many areas. */
int space_map(struct space *space, const struct area *area);
int space_unmap(struct space *space, user_address start, user_address end);
/* Makes `start` and `end` borders of areas, so that the ones between can be changed. */
int space_isolate(struct space *space, user_address start, user_address end);
/* Drops the pages in the range, and keeps its areas. */
void space_discard(struct space *space, user_address start, user_address end);
/* Drops the zeros that were mapped ahead and never used. It frees no table and moves no area. */
void space_reclaim(struct space *space);
/* Saves what was written to the shared file mappings in the range: 0 or the first error. */
int space_write_back(struct space *space, user_address start, user_address end);
/* Joins again whatever is alike, in and beside the range. */
void space_merge(struct space *space, user_address start, user_address end);

/*
 * Takes a frame, which is page `index` of its file, out of every space that maps it, so that the
 * next touch asks the file again. It visits every area, so skip it for a frame that is exclusive.
 */
void space_revoke_frame(physical_address frame, uint64_t index);
