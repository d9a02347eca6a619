/* What the writers and readers of EROFS share. See Linux's fs/erofs/erofs_fs.h. */
#pragma once

#include <stdint.h>

#define EROFS_SUPERBLOCK_AT 1024
#define EROFS_MAGIC 0xe0f5e1e2
#define EROFS_BLOCK_BITS 12
#define EROFS_INODE_SLOT 32 /* an inode is known by its offset in these */
#define EROFS_ATTRIBUTES_HEADER 12
#define EROFS_ATTRIBUTE_SLOT 4

#define EROFS_LAYOUT_PLAIN 0
#define EROFS_LAYOUT_INLINE 2
#define EROFS_FORMAT_EXTENDED 1
#define EROFS_FORMAT_INLINE_TAIL (EROFS_LAYOUT_INLINE << 1)
#define EROFS_FORMAT_LAYOUT(format) ((format) >> 1)

/* An extended attribute's name is stored as an index into these strings, and the rest. */
#define EROFS_ATTRIBUTE_PREFIXES                                                      \
    [1] = "user.", [2] = "system.posix_acl_access", [3] = "system.posix_acl_default", \
    [4] = "trusted.", [6] = "security."

struct erofs_superblock {
    uint32_t magic;
    uint32_t checksum;
    uint32_t compatible_features;
    uint8_t block_bits;
    uint8_t extension_slots;
    uint16_t root;
    uint64_t inode_count;
    uint64_t built_seconds;
    uint32_t built_nanoseconds;
    uint32_t block_count;
    uint32_t inodes_block;
    uint32_t attributes_block;
    uint8_t uuid[16];
    uint8_t label[16];
    uint32_t incompatible_features;
    uint16_t compression;
    uint16_t extra_device_count;
    uint16_t first_device_slot;
    uint8_t unused[38];
};

struct erofs_compact_inode {
    uint16_t format;
    uint16_t attribute_count;
    uint16_t mode;
    uint16_t links;
    uint32_t size;
    uint32_t reserved;
    uint32_t block_or_device;
    uint32_t number;
    uint16_t owner;
    uint16_t group;
    uint32_t reserved_too;
};

struct erofs_extended_inode {
    uint16_t format;
    uint16_t attribute_count;
    uint16_t mode;
    uint16_t reserved;
    uint64_t size;
    uint32_t block_or_device;
    uint32_t number;
    uint32_t owner;
    uint32_t group;
    uint64_t modified_seconds;
    uint32_t modified_nanoseconds;
    uint32_t links;
    uint8_t reserved_too[16];
};

/* A folder's block starts with these, in order of name. The names follow them, end to end. */
struct erofs_record {
    uint64_t id;
    uint16_t name_at;
    uint8_t type;
    uint8_t reserved;
} __attribute__((packed));
