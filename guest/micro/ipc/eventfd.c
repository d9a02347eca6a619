/* eventfd: a counter that writes add to and reads take from. */
#include <sys/eventfd.h>

#include "guest/micro/fs/fd.h"
#include "guest/micro/ipc/calls.h"
#include "guest/micro/ipc/events.h"

#define MAX_COUNT (UINT64_MAX - 1)

struct counter {
    struct file file;
    uint64_t count;
    bool is_semaphore;
};

static struct counter *counter_of(struct file *file)
{
    return CONTAINER_OF(file, struct counter, file);
}

static long counter_read(struct file *file, struct io *io, uint64_t *position)
{
    (void)position;
    struct counter *counter = counter_of(file);
    if (io->left < sizeof counter->count)
        return -EINVAL;
    while (!counter->count) {
        int error = events_block(file, POLLIN);
        if (error)
            return error;
    }
    uint64_t taken = counter->is_semaphore ? 1 : counter->count;
    counter->count -= taken;
    wait_queue_wake(counter->file.changes, POLLOUT);
    return io_put(io, &taken, sizeof taken);
}

static long counter_write(struct file *file, struct io *io, uint64_t *position)
{
    (void)position;
    struct counter *counter = counter_of(file);
    uint64_t added;
    if (io->left < sizeof added)
        return -EINVAL;
    if (io_get(io, &added, sizeof added) != sizeof added)
        return -EFAULT;
    if (added > MAX_COUNT)
        return -EINVAL;
    while (added > MAX_COUNT - counter->count) {
        int error = events_block(file, POLLOUT);
        if (error)
            return error;
    }
    counter->count += added;
    wait_queue_wake(counter->file.changes, POLLIN);
    return sizeof added;
}

static unsigned counter_poll(struct file *file)
{
    uint64_t count = counter_of(file)->count;
    return (count ? POLLIN : 0U) | (count < MAX_COUNT ? POLLOUT : 0U);
}

static const struct file_operations counter_operations = {
    .kind = "eventfd",
    .read = counter_read,
    .write = counter_write,
    .poll = counter_poll,
};

long sys_eventfd2(unsigned count, int flags)
{
    if (flags & ~(EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE))
        return -EINVAL;
    struct counter *counter =
        file_new(sizeof *counter, &counter_operations, O_RDWR | (flags & EFD_NONBLOCK));
    counter->count = count;
    counter->is_semaphore = flags & EFD_SEMAPHORE;
    return fd_install(&counter->file, flags & EFD_CLOEXEC);
}
