/* The names in a folder, without "." and "..", in the order of their bytes. */
#pragma once

#include <dirent.h>

#include "support/error.h"

/* Starts as {0}. */
struct listing {
    struct dirent **entries;
    size_t count;
};

#define AUTO_LISTING AUTO(listing_release)
void listing_release(struct listing *listing);

/* Lists `path`, from `folder` as openat would find it. An error calls it `name`. */
MUST_CHECK bool listing_read(struct listing *listing, int folder, const char *path,
                             const char *name, struct error *error);

/* For a folder that is made when it is first needed: one that is missing is empty. */
MUST_CHECK bool listing_read_if_any(struct listing *listing, const char *path, struct error *error);
