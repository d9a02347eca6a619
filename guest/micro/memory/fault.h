/* Filling the page tables from the areas. */
#pragma once

#include "guest/micro/memory/space.h"

/*
 * Makes `address` allow `access`, one PROT_* bit. -EFAULT where no area is, -EACCES where its area
 * forbids it, -ENXIO or -EIO from its file, and -ENOMEM once the current process has been killed
 * for want of memory.
 */
int fault_resolve(struct space *space, user_address address, int access);

/* For a range that was just mapped: fills in what is cheaper now than by faults. It cannot fail. */
void fault_ahead(struct space *space, user_address start, user_address end);
/* The same for private zeros whose place the kernel chose, so that more are likely to adjoin. */
void fault_ahead_of_heap(struct space *space, user_address start, user_address end);

/* What a page of this area may do now. A private one is writable only once nobody shares it. */
int fault_page_protection(const struct area *area, physical_address frame);
