#include "support/listing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

void listing_release(struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->entries[i]);
    free(listing->entries);
    *listing = (struct listing){0};
}

static int is_child(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int by_bytes(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

bool listing_read(struct listing *listing, int folder, const char *path, const char *name,
                  struct error *error)
{
    int count = scandirat(folder, path, &listing->entries, is_child, by_bytes);
    if (count < 0)
        return fail_errno(error, "cannot list %s", name);
    listing->count = (size_t)count;
    return true;
}

bool listing_read_if_any(struct listing *listing, const char *path, struct error *error)
{
    return listing_read(listing, AT_FDCWD, path, path, error) || error->system_code == ENOENT;
}
