/* Open files of every kind. */
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "guest/micro/memory/user.h"
#include "guest/micro/process/wait.h"

struct file;
struct process;

/* Any member may be NULL. */
struct file_operations {
    /* What /proc/self/fd shows for a file that has no path: "pipe", "socket". */
    const char *kind;
    /* What fstat shows for one, if it has a type. */
    mode_t mode;

    /*
     * A stream ignores `position`. It sleeps as it must unless file->flags has O_NONBLOCK, and
     * raises SIGPIPE itself. The caller holds a reference throughout, and has checked the access
     * mode.
     */
    long (*read)(struct file *file, struct io *io, uint64_t *position);
    long (*write)(struct file *file, struct io *io, uint64_t *position);

    /* The POLL* bits that are true now. NULL: always ready, and epoll refuses it. */
    unsigned (*poll)(struct file *file);
    /* -ENOTTY for a request that it does not know. */
    long (*ioctl)(struct file *file, unsigned request, user_address argument);

    /*
     * For mmap: stores the frames of up to `count` pages from `index` on, each with a reference
     * for the caller, and returns how many. The first is needed now; it gives the others only
     * where they are cheap, or likely enough to be worth fetching. -ENXIO past the end of the
     * file, -ENOMEM, or -EIO. With `for_writing` they go into a shared mapping that can be
     * written, so they must be the file's own, in RAM. Never sleeps.
     */
    long (*get_pages)(struct file *file, uint64_t index, size_t count, bool for_writing,
                      physical_address *frames);
    /* Writes back what shared mappings changed. Called by msync, and when such an area goes. */
    int (*write_back)(struct file *file);

    /* The last reference has gone, and the object is about to be freed. Never sleeps. */
    void (*release)(struct file *file);
};

/* The first member of the object of its kind. */
struct file {
    const struct file_operations *operations;
    unsigned references;
    int flags; /* the access mode and O_NONBLOCK, O_APPEND, O_PATH and the like */
    uint64_t position;
    uint64_t number; /* its inode number, if it has no other */
    /* Woken when poll's answer may have changed. It is `own_changes`, unless files share one. */
    struct wait_queue *changes;
    struct wait_queue own_changes;
    /* Woken just before release. Each waiter leaves it then; this is how epoll forgets a file. */
    struct wait_queue closing;
};

/* A zeroed object of `size` bytes that starts with a file, which has one reference. */
void *file_new(size_t size, const struct file_operations *operations, int flags);
struct file *file_hold(struct file *file);
void file_drop(struct file *file);
#define AUTO_FILE AUTO(file_release)
void file_release(struct file **file);

static inline bool file_is_readable(const struct file *file)
{
    return (file->flags & O_ACCMODE) == O_RDONLY || (file->flags & O_ACCMODE) == O_RDWR;
}

static inline bool file_is_writable(const struct file *file)
{
    return (file->flags & O_ACCMODE) == O_WRONLY || (file->flags & O_ACCMODE) == O_RDWR;
}

/* What fstat says. */
int file_stat(struct file *file, struct stat *status);
