/* What the kinds of stream share: poll events, deadlines and pairs of descriptors. */
#pragma once

#include "guest/micro/fs/file.h"
#include "guest/micro/process/time.h"

#define POLL_READABLE ((unsigned)(POLLIN | POLLRDNORM))
#define POLL_WRITABLE ((unsigned)(POLLOUT | POLLWRNORM))

/* One wait of a read or a write: -EAGAIN at once if the file does not block. */
int events_block(struct file *file, unsigned wanted);

/* The POLL* bits that are true of any file now. */
unsigned events_of(struct file *file);

/* The deadline for poll's kind of timeout, where a negative one means none. */
uint64_t deadline_in_milliseconds(int timeout);
/* The same for a struct timespec, where a null one means none. 0, -EFAULT or -EINVAL. */
int deadline_in_timespec(user_address timeout, uint64_t *deadline);

/*
 * Gives both files a number and stores the two at `numbers`, or does neither. Takes over the
 * caller's references either way.
 */
int install_pair(struct file *first, struct file *second, bool close_on_exec, user_address numbers);
