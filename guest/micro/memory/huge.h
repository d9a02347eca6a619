/*
 * Huge pages for private zeros. Under PVM the first touch of 2 MiB costs 64 faults in small pages,
 * and one in a huge page. A block is the aligned range that one would map.
 */
#pragma once

#include "guest/micro/memory/space.h"

/* Whether an adjoining block is mostly in use, which makes it likely that this one will be. */
bool huge_is_likely(const struct space *space, user_address block);

/* Fills the block, if `area` covers it, it has no page yet, and a huge page is free. */
bool huge_fill(struct space *space, const struct area *area, user_address block);

/*
 * The same for a block that a heap is growing into: the rest of it must be in no area. Those spare
 * pages wait for the heap's next piece, and a stray access to one does not fault.
 */
void huge_fill_ahead(struct space *space, const struct area *area, user_address block);
