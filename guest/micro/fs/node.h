/*
 * The tree of names. A node is what Linux calls an inode, an entry is one name of a node, and a
 * handle is a node opened through an entry. The system calls check Linux's rules once, for all
 * three filesystems: RAM over the layers, granted folders, and /proc.
 */
#pragma once

#include <linux/limits.h>

#include "guest/micro/fs/file.h"
#include "guest/micro/fs/table.h"

#define PERMISSION_BITS 07777
#define EXECUTE_BITS (S_IXUSR | S_IXGRP | S_IXOTH)
#define MAX_FILE_SIZE ((uint64_t)INT64_MAX)

/* What st_dev says. Granted folders count up from DEVICE_GRANTS. */
enum {
    DEVICE_ANONYMOUS = 1,
    DEVICE_RAM,
    DEVICE_PROC,
    DEVICE_GRANTS
};

/* Linux packs 12 bits of major number between the 8 low and the 12 high bits of the minor. */
static inline uint32_t device_major(uint64_t device)
{
    return (device >> 8) & 0xfff;
}

static inline uint32_t device_minor(uint64_t device)
{
    return (device & 0xff) | ((device >> 12) & 0xfff00);
}

/* Embedded in the object of its filesystem. */
struct node {
    const struct node_operations *operations;
    unsigned references;
    mode_t mode;
    uint32_t links;
    uint32_t device;
    uint64_t number;
    uid_t owner;
    gid_t group;
    uint64_t size;
    uint64_t blocks;         /* of 512 bytes */
    uint32_t special_device; /* what a device node stands for */
    bool indexed;
    struct timespec accessed;
    struct timespec modified;
    struct timespec changed;
    struct pipe *pipe;
    struct table_link index_link;
};

struct entry {
    struct table_link index_link;
    struct link link;     /* for its folder's filesystem to use */
    struct entry *parent; /* held; NULL for the root, and outside the tree */
    struct node *node;    /* held; NULL while the layers have only listed it */
    char *name;
    unsigned references;
    bool indexed;
    bool deleted;
    bool mounted; /* its node is the root of another filesystem */
    union {
        struct {
            uint64_t order; /* its position in listings */
            uint64_t number;
            uint8_t type; /* with `number`, what a listing says while there is no node */
        } ram;
        struct {
            uint64_t checked; /* when the host last confirmed the name */
            uint32_t fid;
        } grant;
    };
};

struct handle {
    struct file file;
    struct entry *entry; /* held */
    struct node *node;   /* the entry's */
    union {
        struct {
            struct entry *next; /* held: where the listing probably goes on */
            uint64_t end;       /* entries made since it began are left out */
        } ram;
        struct {
            struct link link; /* among the open ones */
            uint32_t fid;
            int lost;     /* why it has no fid, if it could not be opened again at a wake */
            bool mapped;  /* shared and writable, at some time */
            bool appends; /* the host opened it with O_APPEND */
            bool may_have_changed; /* it was opened to write, create or truncate */
            bool was_uncached;     /* when it was opened; until its first read */
            uint64_t listed_to; /* where the folder ended, if the last listing got there; else 0 */
            uint64_t next_page; /* where sequential reading would go on */
            size_t run;         /* pages fetched last time */
        } grant;
        struct text *text; /* of a file in /proc */
    };
};

/* A node to be made. */
struct creation {
    mode_t mode;
    uint32_t special_device;
    const char *target; /* of a symlink */
};

enum change_part {
    CHANGE_MODE = 1,
    CHANGE_OWNER = 2,
    CHANGE_GROUP = 4,
    CHANGE_SIZE = 8,
    CHANGE_TIMES = 16,
};

struct change {
    unsigned parts;
    mode_t mode;
    uid_t owner;
    gid_t group;
    uint64_t size;
    struct timespec accessed; /* these two may be UTIME_NOW or UTIME_OMIT */
    struct timespec modified;
};

/* getdents64's buffer. */
struct listing {
    struct handle *handle;
    struct io io;
    size_t stored;
    int error; /* why listing_add refused */
};

/* Adds a name, and moves the folder's position on to `next`. False if it does not fit. */
bool listing_add(struct listing *listing, const char *name, uint64_t number, unsigned type,
                 uint64_t next);
/* Adds "." and "..", which have the positions before this one. */
#define FIRST_NAME_POSITION 2
bool listing_add_dots(struct listing *listing);

/*
 * A name here is one component, and neither "." nor "..". Entries come back with a reference for
 * the caller. A NULL member means that there is nothing to do, or that the change is refused.
 */
struct node_operations {
    /* `passing` says that the walk goes on, so that a recent answer will do. */
    int (*lookup)(struct entry *folder, const char *name, bool passing, struct entry **found);
    /* A lookup that also opens a regular file or a folder for reading, where that saves time. */
    int (*lookup_and_open)(struct entry *folder, const char *name, int flags, struct entry **found,
                           struct file **opened);
    int (*list)(struct listing *listing);
    /* With `handle`, which has no entry yet, it also opens the new file. */
    int (*create)(struct entry *folder, const char *name, const struct creation *creation,
                  struct handle *handle, struct entry **made);
    int (*link)(struct entry *folder, const char *name, struct entry *source);
    int (*remove)(struct entry *entry);
    /* `other` is what has the new name now, if anything. */
    int (*rename)(struct entry *entry, struct entry *folder, const char *name, struct entry *other,
                  bool exchange);

    /* Stores up to PATH_MAX - 1 bytes, with no NUL, and returns how many. */
    long (*read_link)(struct entry *entry, char *target);
    /* For a link of /proc that leads straight to an object. */
    int (*follow)(struct entry *entry, struct entry **target);

    /* Brings the attributes up to date. `handle` may be NULL, as for `change`. */
    int (*refresh)(struct entry *entry, struct handle *handle);
    int (*change)(struct entry *entry, struct handle *handle, const struct change *change);

    /* For a regular file or a folder. It carries out O_TRUNC. */
    int (*open)(struct handle *handle);
    void (*close)(struct handle *handle);
    long (*read)(struct handle *handle, struct io *io, uint64_t position);
    /* Under O_APPEND it moves `*position` to the end first. The caller then adds the count. */
    long (*write)(struct handle *handle, struct io *io, uint64_t *position);
    int (*allocate)(struct handle *handle, bool grows, uint64_t start, uint64_t end);
    long (*get_pages)(struct handle *handle, uint64_t index, size_t count, bool for_writing,
                      physical_address *frames);
    int (*write_back)(struct handle *handle);
    int (*sync)(struct handle *handle);

    /* Frees the object that holds `node`. */
    void (*release)(struct node *node);
};

/* Starts with one reference and one link, and with all its times now. */
void node_init(struct node *node, const struct node_operations *operations, mode_t mode,
               uint32_t device, uint64_t number);
struct node *node_hold(struct node *node);
void node_drop(struct node *node);
void node_stat(const struct node *node, struct stat *status);
void node_mark_changed(struct node *node);
void node_mark_modified(struct node *node);

/* The index finds nodes by their numbers, so that hard links share one. It holds no reference. */
void node_index(struct node *node);
void node_unindex(struct node *node);
struct node *node_find(uint32_t device, uint64_t number);

/* Takes over the caller's reference to `node`. */
struct entry *entry_new(struct entry *parent, const char *name, struct node *node);
struct entry *entry_hold(struct entry *entry);
void entry_drop(struct entry *entry);
#define AUTO_ENTRY AUTO(entry_release)
void entry_release(struct entry **entry);

/* The index finds entries by folder and name. It holds no reference, and entry_find gives none. */
void entry_index(struct entry *entry);
struct entry *entry_find(const struct entry *folder, const char *name);
/* The name is gone, though the entry lives while it is held. */
void entry_delete(struct entry *entry);
/* Renames an indexed entry. */
void entry_move(struct entry *entry, struct entry *folder, const char *name);

/* Whether `entry` is `ancestor`, or lies beneath it. */
bool entry_is_within(const struct entry *entry, const struct entry *ancestor);
/* Stores its absolute path, in up to PATH_MAX bytes with the NUL. The length, or -ENAMETOOLONG. */
long entry_path(const struct entry *entry, char *path);

static inline bool entry_is_folder(const struct entry *entry)
{
    return S_ISDIR(entry->node->mode);
}

extern struct entry *root_entry;
