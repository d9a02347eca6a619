/*
 * Reading an uncompressed EROFS image with 4096-byte blocks, as Linux's fs/erofs/erofs_fs.h lays it
 * out. The image is hostile: whatever does not lie within it is -EUCLEAN, as on Linux.
 * The host uses this too (rvf/contents.c), so this header needs nothing of the kernel's.
 */
#pragma once

#include <linux/limits.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

struct erofs {
    const uint8_t *bytes;
    size_t length;
    uint64_t inodes_at;
    uint64_t root;
    struct timespec built;
};

/* Bytes in image memory. The part beyond the last whole page lies at `tail`. */
struct extent {
    const uint8_t *pages;
    const uint8_t *tail;
    uint64_t length;
};

/* Stores where page `index` lies, and returns its length: 0 past the end. */
size_t extent_page(const struct extent *extent, uint64_t index, const uint8_t **bytes);

/* An inode's extended attributes, or those that are not yet read. */
struct erofs_attributes {
    const uint8_t *bytes;
    size_t length;
};

struct erofs_attribute {
    char name[XATTR_NAME_MAX + 1];
    const uint8_t *value;
    size_t length;
};

struct erofs_inode {
    mode_t mode;
    uint32_t links;
    uid_t owner;
    gid_t group;
    uint32_t special_device;
    struct timespec modified;
    struct extent content;
    struct erofs_attributes attributes;
};

/* One name in a folder. Inode ids are below 2^EROFS_ID_BITS. */
#define EROFS_ID_BITS 40
struct erofs_name {
    uint64_t id;
    uint8_t type; /* DT_* */
    char text[NAME_MAX + 1];
};

/* Zeroed, it is at a folder's start. */
struct erofs_cursor {
    uint64_t block;
    size_t index;
};

/* -EINVAL if it is no EROFS image, and -EOPNOTSUPP if it is of a kind that we do not read. */
int erofs_open(struct erofs *image, const void *bytes, size_t length);
int erofs_read_inode(const struct erofs *image, uint64_t id, struct erofs_inode *inode);

/* -ENODATA after the last. */
int erofs_next_attribute(struct erofs_attributes *rest, struct erofs_attribute *attribute);

/* These take a folder's content. -ENOENT if there is no such name, or no further one. */
int erofs_lookup(const struct extent *folder, const char *name, uint64_t *id);
int erofs_next(const struct extent *folder, struct erofs_cursor *cursor, struct erofs_name *name);
