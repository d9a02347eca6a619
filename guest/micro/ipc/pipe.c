#include "guest/micro/ipc/pipe.h"

#include <limits.h>
#include <sys/ioctl.h>

#include "guest/micro/fs/fd.h"
#include "guest/micro/ipc/calls.h"
#include "guest/micro/ipc/events.h"
#include "guest/micro/ipc/queue.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/signal.h"

#define DEFAULT_CAPACITY (64 * KIB)
#define MAX_CAPACITY MIB
#define SPLICE_FLAGS (SPLICE_F_MOVE | SPLICE_F_NONBLOCK | SPLICE_F_MORE | SPLICE_F_GIFT)

/* The readers of a pipe, or its writers. */
struct side {
    unsigned open;
    unsigned ever_opened;
};

struct pipe {
    struct byte_queue bytes;
    size_t capacity;
    struct side readers;
    struct side writers;
    struct wait_queue changes;
    struct pipe **slot; /* NULL unless it is a FIFO's */
    uint64_t number;
};

struct pipe_end {
    struct file file;
    struct pipe *pipe;
    struct file *origin;
    /* A FIFO's reader sees no hang-up until writers.ever_opened has moved on from this. */
    unsigned writers_missed;
};

static struct pipe_end *end_of(const struct file *file)
{
    return CONTAINER_OF(file, struct pipe_end, file);
}

static size_t room_in(const struct pipe *pipe)
{
    return pipe->capacity - min_of(pipe->capacity, pipe->bytes.length);
}

static void consume(struct pipe *pipe, size_t length)
{
    bool was_full = room_in(pipe) < PIPE_BUF;
    queue_skip(&pipe->bytes, length);
    if (was_full && room_in(pipe) >= PIPE_BUF)
        wait_queue_wake(&pipe->changes, POLLOUT);
}

/* Writes what there is room for, or waits and gives 0. Up to PIPE_BUF bytes stay in one piece. */
static long produce(struct file *file, struct io *io)
{
    struct pipe *pipe = end_of(file)->pipe;
    if (!pipe->readers.open) {
        signal_raise(SIGPIPE);
        return -EPIPE;
    }
    if (room_in(pipe) < min_of(io->left, PIPE_BUF))
        return events_block(file, POLLOUT);
    long added = queue_add(&pipe->bytes, io, room_in(pipe));
    if (added > 0)
        wait_queue_wake(&pipe->changes, POLLIN);
    return added;
}

static long pipe_read(struct file *file, struct io *io, uint64_t *position)
{
    (void)position;
    struct pipe *pipe = end_of(file)->pipe;
    while (io->left && !pipe->bytes.length && pipe->writers.open) {
        int error = events_block(file, POLLIN);
        if (error)
            return error;
    }
    long count = queue_peek(&pipe->bytes, io, io->left);
    if (count > 0)
        consume(pipe, (size_t)count);
    return count;
}

static long pipe_write(struct file *file, struct io *io, uint64_t *position)
{
    (void)position;
    long written = 0;
    while (io->left) {
        long result = produce(file, io);
        if (result < 0)
            return written ? written : result;
        written += result;
    }
    return written;
}

static unsigned pipe_poll(struct file *file)
{
    const struct pipe_end *end = end_of(file);
    const struct pipe *pipe = end->pipe;
    unsigned events = 0;
    if (file_is_readable(file) && pipe->bytes.length)
        events |= POLL_READABLE;
    if (!pipe->writers.open && pipe->writers.ever_opened != end->writers_missed)
        events |= POLLHUP;
    if (file_is_writable(file) && room_in(pipe) >= PIPE_BUF)
        events |= POLL_WRITABLE;
    if (!pipe->readers.open)
        events |= POLLERR;
    return events;
}

static long pipe_ioctl(struct file *file, unsigned request, user_address argument)
{
    int unread = (int)end_of(file)->pipe->bytes.length;
    return request == FIONREAD ? user_write(argument, &unread, sizeof unread) : -ENOTTY;
}

static void pipe_release(struct file *file)
{
    struct pipe_end *end = end_of(file);
    struct pipe *pipe = end->pipe;
    pipe->readers.open -= file_is_readable(file);
    pipe->writers.open -= file_is_writable(file);
    if (!pipe->readers.open && !pipe->writers.open) {
        if (pipe->slot)
            *pipe->slot = NULL;
        queue_truncate(&pipe->bytes, 0);
        heap_free(pipe);
    } else if (!pipe->readers.open || !pipe->writers.open) {
        wait_queue_wake(&pipe->changes, POLLHUP);
    }
    file_release(&end->origin);
}

static const struct file_operations pipe_operations = {
    .kind = "pipe",
    .mode = S_IFIFO,
    .read = pipe_read,
    .write = pipe_write,
    .poll = pipe_poll,
    .ioctl = pipe_ioctl,
    .release = pipe_release,
};

static struct pipe *pipe_new(struct pipe **slot)
{
    struct pipe *pipe = heap_new(sizeof *pipe);
    pipe->capacity = DEFAULT_CAPACITY;
    pipe->slot = slot;
    return pipe;
}

static void join_side(struct pipe *pipe, struct side *side)
{
    side->ever_opened++;
    if (!side->open++)
        wait_queue_wake(&pipe->changes, POLLPRI); /* which only await_other_side waits for */
}

/* An end must read or write, as only those keep the pipe alive. */
static struct file *open_end(struct pipe *pipe, struct file *origin, int flags)
{
    struct pipe_end *end =
        file_new(sizeof *end, &pipe_operations, flags & (O_ACCMODE | O_NONBLOCK | O_APPEND));
    if (!pipe->number)
        pipe->number = end->file.number;
    end->file.number = pipe->number;
    end->file.changes = &pipe->changes;
    end->pipe = pipe;
    end->origin = origin ? file_hold(origin) : NULL;
    if (!pipe->writers.open)
        end->writers_missed = pipe->writers.ever_opened;
    if (file_is_readable(&end->file))
        join_side(pipe, &pipe->readers);
    if (file_is_writable(&end->file))
        join_side(pipe, &pipe->writers);
    return &end->file;
}

/* It is enough that the other side has come, even if it has gone again. */
static int await_other_side(struct pipe *pipe, const struct side *other)
{
    unsigned seen = other->ever_opened;
    int error = 0;
    while (!error && !other->open && other->ever_opened == seen)
        error = wait_for(&pipe->changes, POLLPRI, FOREVER);
    return error;
}

int pipe_open_fifo(struct pipe **slot, struct file *origin, int flags, struct file **file)
{
    if ((flags & O_ACCMODE) == O_ACCMODE)
        return -EINVAL;
    if ((flags & O_NONBLOCK) && (flags & O_ACCMODE) == O_WRONLY &&
        !(*slot && (*slot)->readers.open))
        return -ENXIO;
    if (!*slot)
        *slot = pipe_new(slot);
    struct pipe *pipe = *slot;
    AUTO_FILE struct file *end = open_end(pipe, origin, flags);
    const struct side *other = file_is_readable(end) ? &pipe->writers : &pipe->readers;
    int error = flags & O_NONBLOCK ? 0 : await_other_side(pipe, other);
    if (!error)
        *file = file_hold(end);
    return error;
}

bool file_is_pipe(const struct file *file)
{
    return file->operations == &pipe_operations;
}

struct file *pipe_origin(const struct file *file)
{
    return file_is_pipe(file) ? end_of(file)->origin : NULL;
}

int pipe_reopen(struct file *end, int flags, struct file **file)
{
    if ((flags & O_ACCMODE) == O_ACCMODE)
        return -EINVAL;
    *file = open_end(end_of(end)->pipe, NULL, flags);
    end_of(*file)->writers_missed = 0;
    return 0;
}

long pipe_get_capacity(struct file *file)
{
    return file_is_pipe(file) ? (long)end_of(file)->pipe->capacity : -EBADF;
}

long pipe_set_capacity(struct file *file, unsigned long wanted)
{
    if (!file_is_pipe(file))
        return -EBADF;
    if (wanted > MAX_CAPACITY)
        return wanted > 2 * GIB ? -EINVAL : -EPERM;
    struct pipe *pipe = end_of(file)->pipe;
    size_t capacity = PAGE_BYTES;
    while (capacity < wanted)
        capacity *= 2;
    if (capacity < pipe->bytes.length)
        return -EBUSY;
    pipe->capacity = capacity;
    wait_queue_wake(&pipe->changes, POLLOUT);
    return (long)capacity;
}

long sys_pipe2(user_address numbers, int flags)
{
    if (flags & ~(O_CLOEXEC | O_NONBLOCK))
        return -EINVAL;
    struct pipe *pipe = pipe_new(NULL);
    struct file *reader = open_end(pipe, NULL, O_RDONLY | (flags & O_NONBLOCK));
    struct file *writer = open_end(pipe, NULL, O_WRONLY | (flags & O_NONBLOCK));
    return install_pair(reader, writer, flags & O_CLOEXEC, numbers);
}

static int await_both(struct file *from, struct file *to, bool may_wait)
{
    int error = 0;
    while (!error) {
        if (!(events_of(from) & (POLLIN | POLL_ALWAYS)))
            error = may_wait ? events_block(from, POLLIN) : -EAGAIN;
        else if (!(events_of(to) & (POLLOUT | POLL_ALWAYS)))
            error = may_wait ? events_block(to, POLLOUT) : -EAGAIN;
        else
            break;
    }
    return error;
}

/*
 * Splicing copies, between files that are both ready. A pipe gives up only the bytes that `to`
 * took, so nothing here may sleep: another reader would take them too.
 */
static long splice_now(struct file *from, struct file *to, uint64_t *position, size_t length)
{
    struct pipe *source = file_is_pipe(from) ? end_of(from)->pipe : NULL;
    if (file_is_pipe(to) && end_of(to)->pipe->readers.open)
        length = min_of(length, room_in(end_of(to)->pipe));
    AUTO_FREE void *bytes = heap_new(length);
    struct io io = io_of_kernel(bytes, length);
    long count = source ? queue_peek(&source->bytes, &io, length)
                        : from->operations->read(from, &io, position);
    if (count <= 0)
        return count;

    int flags = to->flags;
    to->flags |= O_NONBLOCK;
    io = io_of_kernel(bytes, (size_t)count);
    count = to->operations->write(to, &io, position);
    to->flags = flags;
    if (source && count > 0)
        consume(source, (size_t)count);
    return count;
}

static int check_splice(const struct file *from, user_address from_offset, const struct file *to,
                        user_address to_offset)
{
    if (!from || !to || !file_is_readable(from) || !file_is_writable(to))
        return -EBADF;
    if ((file_is_pipe(from) && from_offset) || (file_is_pipe(to) && to_offset))
        return -ESPIPE;
    if (!from->operations->read || !to->operations->write)
        return -EINVAL;
    if (!file_is_pipe(to))
        return file_is_pipe(from) && !(to->flags & O_APPEND) ? 0 : -EINVAL;
    return from->changes == to->changes ? -EINVAL : 0; /* the two ends of one pipe */
}

long sys_splice(int from, user_address from_offset, int to, user_address to_offset, size_t length,
                unsigned flags)
{
    if (!length)
        return 0;
    if (flags & ~(unsigned)SPLICE_FLAGS)
        return -EINVAL;
    AUTO_FILE struct file *source = fd_get(from);
    AUTO_FILE struct file *target = fd_get(to);
    int error = check_splice(source, from_offset, target, to_offset);
    if (error)
        return error;

    user_address offset_at = from_offset ? from_offset : to_offset;
    uint64_t offset = 0;
    if (offset_at && user_read(&offset, offset_at, sizeof offset))
        return -EFAULT;
    if (offset > INT64_MAX)
        return -EINVAL;
    uint64_t *position = offset_at ? &offset : &(file_is_pipe(source) ? target : source)->position;
    long moved = await_both(source, target, !(flags & SPLICE_F_NONBLOCK));
    if (!moved)
        moved = splice_now(source, target, position, min_of(length, DEFAULT_CAPACITY));
    return user_write_optional(offset_at, &offset, sizeof offset) ? -EFAULT : moved;
}
