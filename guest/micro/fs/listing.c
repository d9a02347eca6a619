/* Listing a folder. */
#include <dirent.h>

#include "guest/micro/fs/calls.h"
#include "guest/micro/fs/fd.h"
#include "guest/micro/fs/handle.h"

bool listing_add(struct listing *listing, const char *name, uint64_t number, unsigned type,
                 uint64_t next)
{
    size_t length = strlen(name);
    size_t size = align_up(offsetof(struct dirent64, d_name) + length + 1, sizeof(uint64_t));
    struct dirent64 record = {.d_ino = number,
                              .d_off = (off_t)next,
                              .d_reclen = (unsigned short)size,
                              .d_type = (unsigned char)type};

    memcpy(record.d_name, name, length);
    if (size > listing->io.left)
        listing->error = -EINVAL;
    else if (io_put(&listing->io, &record, size) != (long)size)
        listing->error = -EFAULT;
    if (listing->error)
        return false;
    listing->stored += size;
    listing->handle->file.position = next;
    return true;
}

bool listing_add_dots(struct listing *listing)
{
    const struct entry *folder = listing->handle->entry;
    const struct entry *parent = folder->parent ? folder->parent : folder;
    const uint64_t *position = &listing->handle->file.position;

    return (*position != 0 || listing_add(listing, ".", folder->node->number, DT_DIR, 1)) &&
           (*position != 1 ||
            listing_add(listing, "..", parent->node->number, DT_DIR, FIRST_NAME_POSITION));
}

long sys_getdents64(int fd, user_address buffer, unsigned length)
{
    AUTO_FILE struct file *file = fd_get(fd);
    struct listing listing = {.handle = handle_of(file), .io = io_of_user(buffer, length)};

    if (!listing.handle || !S_ISDIR(listing.handle->node->mode))
        return file ? -ENOTDIR : -EBADF;
    if (listing.handle->entry->deleted)
        return -ENOENT;
    int error = listing.handle->node->operations->list(&listing);
    if (listing.stored > 0)
        return (long)listing.stored;
    return error ? error : listing.error;
}
