/*
 * Finding the sealed memory in which a live supervisor of this user already holds a container.
 *
 * A lender keeps a read lock on one byte of LOAN_FILE, whose offset says which container it has and
 * under which descriptor. A borrower asks the kernel who holds such a lock, and opens that
 * descriptor through /proc. So the lender does no work and cannot make anyone wait, and a dead one
 * leaves nothing behind. All of it is a hint: image_load checks the seals, and compares and hashes
 * all.
 *
 * These locks belong to a process, and so does this module's state.
 */
#pragma once

#include "rvf/image.h"

/* In rvm's state folder. It stays empty. */
#define LOAN_FILE "images.lock"

/* Until this is called, nothing is found or offered. It cannot fail, only do nothing. */
void loans_enable(void);

/* For a file of `length` bytes that ends with `root_page`: a memfd that may hold it, or -1. */
MUST_CHECK int loan_find(struct span root_page, uint64_t length);

/* Offers a verified container's image for as long as this process lives. It may be empty. */
void loan_offer(const struct image *image);
