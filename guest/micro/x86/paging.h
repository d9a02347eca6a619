/*
 * Page tables. The kernel reaches the agent's memory through the direct map, so the CPU need not
 * have the right tables, or forget stale entries, until the agent runs again: see paging_enter.
 */
#pragma once

#include "guest/micro/lib/base.h"

/* One page's entry in its table. 0 where nothing is mapped. */
typedef uint64_t page_entry;

/* Extend the direct map. */
void paging_map_memory(physical_address start, physical_address end);
void paging_map_device(physical_address address);

physical_address paging_new_root(void);
/* Every page's entry must be 0 by now. */
void paging_free_root(physical_address root);
/* The frames that these tables take. */
size_t paging_count_tables(physical_address root);

/* The entry for `address`. Without `create`, NULL where it has no table. */
page_entry *paging_entry(physical_address root, user_address address, bool create);
/* The first entry that is not 0 from *address up to `end`, or NULL. Moves *address to it. */
page_entry *paging_next(physical_address root, user_address *address, user_address end);
/* Frees the tables that serve only this range, in which every entry is 0. */
void paging_trim(physical_address root, user_address start, user_address end);

/* Under PROT_NONE the entry keeps its frame, but the page is out of reach. */
page_entry paging_make_entry(physical_address frame, int protection);
physical_address paging_frame(page_entry entry);
bool paging_allows(page_entry entry, int access);

/* Changes an entry, and notes whether the CPU must forget the old one. */
void paging_set(physical_address root, user_address address, page_entry *entry, page_entry value);

/*
 * Uses a huge page for each block that the range touches and that one can stand for: its frames are
 * aligned and in order, and have the same rights. Only the CPU sees this, and paging_set undoes it.
 */
void paging_join(physical_address root, user_address start, user_address end);

/* Gives the CPU these tables as they now stand. */
void paging_enter(physical_address root);
