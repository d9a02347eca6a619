/* Open files of every kind, and the tables that number them. */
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

/* The current process's file, with a reference for the caller. NULL if it is closed or O_PATH. */
struct file *fd_get(int fd);
/* Gives `file` the lowest free number, or -EMFILE. Takes over the caller's reference either way. */
int fd_install(struct file *file, bool close_on_exec);
int fd_close(int fd);

/* No table grows beyond this, whatever RLIMIT_NOFILE says. */
#define FD_LIMIT 65536

struct descriptor {
    struct file *file; /* NULL if it is closed */
    bool close_on_exec;
};

struct fd_table {
    unsigned references;
    int capacity;
    int first_free; /* every lower number is in use */
    struct descriptor *descriptors;
};

/* An open descriptor of `table`, or NULL. It moves when the table grows. */
struct descriptor *fd_find(const struct fd_table *table, int fd);
/* As fd_get, but O_PATH will do. */
struct file *fd_get_any(int fd);
/* The first number that the current process may not use. */
int fd_limit(void);
/* The first free number from `lowest` on, or -EMFILE. */
int fd_next_free(int lowest);
/* As fd_install, from `lowest` on. */
int fd_install_from(int lowest, struct file *file, bool close_on_exec);
/* Puts `file` at a number below fd_limit, closing what was there. Takes over the reference. */
void fd_replace(int fd, struct file *file, bool close_on_exec);

struct fd_table *fd_table_new(void);
struct fd_table *fd_table_copy(const struct fd_table *table);
struct fd_table *fd_table_hold(struct fd_table *table);
/* For the current process, at its end. Its record locks go too. */
void fd_table_drop(struct fd_table *table);
/* Gives the current process a table that no other shares. */
void fd_table_unshare(void);
/* For the current process, in execve: unshares its table and closes what is marked so. */
void fd_table_execute(void);
