#include "guest/micro/ipc/events.h"
#include "guest/micro/fs/fd.h"

int events_block(struct file *file, unsigned wanted)
{
    return file->flags & O_NONBLOCK ? -EAGAIN : wait_for(file->changes, wanted, FOREVER);
}

unsigned events_of(struct file *file)
{
    return file->operations->poll ? file->operations->poll(file) : POLL_READABLE | POLL_WRITABLE;
}

uint64_t deadline_in_milliseconds(int timeout)
{
    if (timeout <= 0)
        return timeout ? FOREVER : 0;
    return call_deadline((uint64_t)timeout * MILLISECOND);
}

int deadline_in_timespec(user_address timeout, uint64_t *deadline)
{
    uint64_t span = FOREVER;
    int error = timeout ? time_read_timespec(timeout, &span) : 0;
    *deadline = time_after(span);
    return error;
}

int install_pair(struct file *first, struct file *second, bool close_on_exec, user_address numbers)
{
    int fds[2];
    fds[0] = fd_install(first, close_on_exec);
    fds[1] = fd_install(second, close_on_exec);
    int error = fds[1] < 0 ? fds[1] : user_write(numbers, fds, sizeof fds);
    for (size_t i = 0; error && i < COUNT_OF(fds); i++) {
        if (fds[i] >= 0)
            fd_close(fds[i]);
    }
    return error;
}
