/* Pipes and FIFOs, as the filesystem needs them. */
#pragma once

#include "guest/micro/fs/file.h"

struct pipe;

/*
 * Opens an end of the FIFO whose pipe is kept in `*slot`, which is NULL while no end is open.
 * `origin` is a file that keeps the slot alive and answers stat for the new end, which takes a
 * reference of its own. Sleeps for the other side as open(2) does. 0 or an error.
 */
int pipe_open_fifo(struct pipe **slot, struct file *origin, int flags, struct file **file);

bool file_is_pipe(const struct file *file);
/* The `origin` of an end of a FIFO. NULL for any other file. */
struct file *pipe_origin(const struct file *file);
/* Opens another end of an unnamed pipe, as opening /proc/self/fd/N does. */
int pipe_reopen(struct file *end, int flags, struct file **file);

/* F_GETPIPE_SZ and F_SETPIPE_SZ: the capacity, or an error. -EBADF for any other kind of file. */
long pipe_get_capacity(struct file *file);
long pipe_set_capacity(struct file *file, unsigned long wanted);
