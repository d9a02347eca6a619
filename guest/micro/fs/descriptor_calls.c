/* System calls about descriptors, whatever they number. */
#include <linux/close_range.h>
#include <sys/ioctl.h>

#include "guest/micro/fs/calls.h"
#include "guest/micro/fs/fd.h"
#include "guest/micro/fs/locks.h"
#include "guest/micro/fs/ram.h"
#include "guest/micro/ipc/pipe.h"
#include "guest/micro/process/task.h"

#define CHANGEABLE_FLAGS (O_APPEND | O_NONBLOCK | O_ASYNC | O_DIRECT | O_NOATIME)

static struct descriptor *own_descriptor(int fd)
{
    return fd_find(current->process->files, fd);
}

long sys_close(int fd)
{
    return fd_close(fd);
}

long sys_close_range(unsigned first, unsigned last, unsigned flags)
{
    if (first > last || (flags & ~(CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC)))
        return -EINVAL;
    if (flags & CLOSE_RANGE_UNSHARE)
        fd_table_unshare();

    struct fd_table *table = current->process->files;
    for (unsigned fd = first; fd <= last && fd < (unsigned)table->capacity; fd++) {
        if (flags & CLOSE_RANGE_CLOEXEC)
            table->descriptors[fd].close_on_exec = true;
        else
            fd_close((int)fd);
    }
    return 0;
}

long sys_dup(int fd)
{
    struct file *file = fd_get_any(fd);
    return file ? fd_install(file, false) : -EBADF;
}

long sys_dup3(int fd, int new_fd, int flags)
{
    if ((flags & ~O_CLOEXEC) || fd == new_fd)
        return -EINVAL;
    if (new_fd < 0 || new_fd >= fd_limit() || !own_descriptor(fd))
        return -EBADF;
    fd_replace(new_fd, fd_get_any(fd), flags & O_CLOEXEC);
    return new_fd;
}

long sys_dup2(int fd, int new_fd)
{
    if (fd == new_fd)
        return own_descriptor(fd) ? fd : -EBADF;
    return sys_dup3(fd, new_fd, 0);
}

/* The commands that O_PATH does not allow. */
static long control_open_file(int fd, int command, long argument)
{
    AUTO_FILE struct file *file = fd_get(fd);
    if (!file)
        return -EBADF;

    switch (command) {
    case F_SETFL:
        file->flags = (file->flags & ~CHANGEABLE_FLAGS) | ((int)argument & CHANGEABLE_FLAGS);
        return 0;
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW:
    case F_OFD_GETLK:
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
        return locks_control(fd, file, command, (user_address)argument);
    case F_NOTIFY: /* No folder can be watched, so all that succeeds is to watch nothing. */
        return (unsigned)argument & ~DN_MULTISHOT ? -EINVAL : 0;
    case F_GETPIPE_SZ:
        return pipe_get_capacity(file);
    case F_SETPIPE_SZ:
        return pipe_set_capacity(file, (unsigned)argument);
    case F_ADD_SEALS:
    case F_GET_SEALS:
        return ram_control_seals(file, command, (unsigned)argument);
    default:
        return -EINVAL;
    }
}

long sys_fcntl(int fd, int command, long argument)
{
    struct descriptor *descriptor = own_descriptor(fd);
    if (!descriptor)
        return -EBADF;

    switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
        if ((unsigned)argument >= (unsigned)fd_limit())
            return -EINVAL;
        return fd_install_from((int)argument, file_hold(descriptor->file),
                               command == F_DUPFD_CLOEXEC);
    case F_GETFD:
        return descriptor->close_on_exec ? FD_CLOEXEC : 0;
    case F_SETFD:
        descriptor->close_on_exec = argument & FD_CLOEXEC;
        return 0;
    case F_GETFL:
        return descriptor->file->flags;
    default:
        return control_open_file(fd, command, argument);
    }
}

static int set_nonblocking(struct file *file, user_address argument)
{
    int wanted;
    int error = user_read(&wanted, argument, sizeof wanted);

    if (!error)
        file->flags = wanted ? file->flags | O_NONBLOCK : file->flags & ~O_NONBLOCK;
    return error;
}

long sys_ioctl(int fd, unsigned request, user_address argument)
{
    AUTO_FILE struct file *file = fd_get(fd);
    if (!file)
        return -EBADF;

    if (request == FIOCLEX || request == FIONCLEX)
        return sys_fcntl(fd, F_SETFD, request == FIOCLEX ? FD_CLOEXEC : 0);
    if (request == FIONBIO)
        return set_nonblocking(file, argument);
    return file->operations->ioctl ? file->operations->ioctl(file, request, argument) : -ENOTTY;
}
