/* System calls that move a file's bytes. */
#include <linux/falloc.h>
#include <sys/uio.h>
#include <unistd.h>

#include "guest/micro/fs/calls.h"
#include "guest/micro/fs/fd.h"
#include "guest/micro/fs/handle.h"
#include "guest/micro/ipc/pipe.h"
#include "guest/micro/memory/heap.h"

/* In place of an offset: the file's own position. */
#define OWN_POSITION (-1L)
#define COPY_CHUNK (64 * KIB)
#define SYNC_FLAGS (RWF_DSYNC | RWF_SYNC)

enum direction {
    READING,
    WRITING
};

static int check_transfer(struct file *file, enum direction direction, long offset)
{
    if (!file)
        return -EBADF;
    if (offset != OWN_POSITION && !handle_of(file))
        return -ESPIPE;
    if (!(direction == READING ? file_is_readable(file) : file_is_writable(file)))
        return -EBADF;
    return (direction == READING ? file->operations->read : file->operations->write) ? 0 : -EINVAL;
}

static long transfer(struct file *file, enum direction direction, struct io *io, long offset)
{
    uint64_t given = (uint64_t)offset;
    uint64_t *position = offset == OWN_POSITION ? &file->position : &given;

    if (io->left > MAX_FILE_SIZE - *position)
        return io->left > MAX_FILE_SIZE ? -EFAULT : -EINVAL;
    io->left = min_of(io->left, LONGEST_TRANSFER);
    return (direction == READING ? file->operations->read : file->operations->write)(file, io,
                                                                                     position);
}

static long transfer_buffer(int fd, enum direction direction, struct io io, long offset)
{
    AUTO_FILE struct file *file = fd_get(fd);
    int error = check_transfer(file, direction, offset);

    return error ? error : transfer(file, direction, &io, offset);
}

static long transfer_vector(int fd, enum direction direction, user_address vector, size_t count,
                            long offset, int flags)
{
    AUTO_FILE struct file *file = fd_get(fd);
    AUTO(io_release) struct io io = {0};
    int error = offset < OWN_POSITION ? -EINVAL : check_transfer(file, direction, offset);

    if (!error)
        error = io_of_vector(&io, vector, count);
    if (error || io.left == 0)
        return error;
    if (flags & ~(RWF_HIPRI | SYNC_FLAGS))
        return -EOPNOTSUPP;
    long moved = transfer(file, direction, &io, offset);
    if (moved > 0 && direction == WRITING && (flags & SYNC_FLAGS) && handle_of_regular(file))
        error = (int)sys_fsync(fd);
    return error ? error : moved;
}

long sys_read(int fd, user_address buffer, size_t length)
{
    return transfer_buffer(fd, READING, io_of_user(buffer, length), OWN_POSITION);
}

long sys_write(int fd, user_address buffer, size_t length)
{
    return transfer_buffer(fd, WRITING, io_of_user(buffer, length), OWN_POSITION);
}

long sys_pread64(int fd, user_address buffer, size_t length, long offset)
{
    return offset < 0 ? -EINVAL : transfer_buffer(fd, READING, io_of_user(buffer, length), offset);
}

long sys_pwrite64(int fd, user_address buffer, size_t length, long offset)
{
    return offset < 0 ? -EINVAL : transfer_buffer(fd, WRITING, io_of_user(buffer, length), offset);
}

long sys_readv(int fd, user_address vector, size_t count)
{
    return transfer_vector(fd, READING, vector, count, OWN_POSITION, 0);
}

long sys_writev(int fd, user_address vector, size_t count)
{
    return transfer_vector(fd, WRITING, vector, count, OWN_POSITION, 0);
}

long sys_preadv(int fd, user_address vector, size_t count, long offset)
{
    return offset < 0 ? -EINVAL : transfer_vector(fd, READING, vector, count, offset, 0);
}

long sys_pwritev(int fd, user_address vector, size_t count, long offset)
{
    return offset < 0 ? -EINVAL : transfer_vector(fd, WRITING, vector, count, offset, 0);
}

long sys_preadv2(int fd, user_address vector, size_t count, long offset, long high, int flags)
{
    (void)high;
    return transfer_vector(fd, READING, vector, count, offset, flags);
}

long sys_pwritev2(int fd, user_address vector, size_t count, long offset, long high, int flags)
{
    (void)high;
    return transfer_vector(fd, WRITING, vector, count, offset, flags);
}

/* One end of a copy between files. */
struct copy_end {
    struct file *file;
    user_address offset_at; /* null for the file's own position */
    long offset;
};

static void copy_end_release(struct copy_end *end)
{
    file_release(&end->file);
}

static int prepare_end(struct copy_end *end, enum direction direction)
{
    if (end->offset_at && user_read(&end->offset, end->offset_at, sizeof end->offset))
        return -EFAULT;
    int error = check_transfer(end->file, direction, end->offset_at ? 0 : OWN_POSITION);
    if (error)
        return error;
    if (!end->offset_at)
        end->offset = (long)end->file->position;
    return end->offset < 0 ? -EINVAL : 0;
}

static int finish_end(const struct copy_end *end)
{
    if (!end->offset_at && handle_of(end->file))
        end->file->position = (uint64_t)end->offset;
    return user_write_optional(end->offset_at, &end->offset, sizeof end->offset);
}

/* `from` is a handle, so what `to` does not take can be read again. */
static long copy_between(struct copy_end *to, struct copy_end *from, size_t length)
{
    length = min_of(length, LONGEST_TRANSFER);
    AUTO_FREE uint8_t *buffer = heap_new(min_of(length + 1, COPY_CHUNK));
    size_t total = 0;
    long count = 0;

    while (total < length) {
        struct io io = io_of_kernel(buffer, min_of(length - total, COPY_CHUNK));
        long taken = count = transfer(from->file, READING, &io, from->offset);
        if (count > 0) {
            io = io_of_kernel(buffer, (size_t)taken);
            count = transfer(to->file, WRITING, &io, to->offset);
        }
        if (count <= 0)
            break;
        from->offset += count;
        to->offset += count;
        total += (size_t)count;
        /* A stream's reader may be the caller, so one that is full is not waited for again. */
        if (count < taken || !handle_of(to->file))
            break;
    }
    if (finish_end(from) || finish_end(to))
        return -EFAULT;
    return total > 0 ? (long)total : count;
}

long sys_sendfile(int to_fd, int from_fd, user_address offset, size_t length)
{
    AUTO(copy_end_release) struct copy_end from = {fd_get(from_fd), offset, 0};
    AUTO(copy_end_release) struct copy_end to = {fd_get(to_fd), 0, 0};
    int error = prepare_end(&from, READING);

    if (!error)
        error = prepare_end(&to, WRITING);
    if (error)
        return error;
    struct handle *source = handle_of(from.file);
    if (!source || S_ISDIR(source->node->mode) ||
        ((to.file->flags & O_APPEND) && handle_of(to.file)))
        return -EINVAL;
    return copy_between(&to, &from, length);
}

long sys_copy_file_range(int from_fd, user_address from_offset, int to_fd, user_address to_offset,
                         size_t length, unsigned flags)
{
    AUTO(copy_end_release) struct copy_end from = {fd_get(from_fd), from_offset, 0};
    AUTO(copy_end_release) struct copy_end to = {fd_get(to_fd), to_offset, 0};
    if (!from.file || !to.file)
        return -EBADF;

    struct handle *source = handle_of(from.file);
    struct handle *target = handle_of(to.file);
    if ((source && S_ISDIR(source->node->mode)) || (target && S_ISDIR(target->node->mode)))
        return -EISDIR;
    if (flags || !source || !target || !S_ISREG(source->node->mode) || !S_ISREG(target->node->mode))
        return -EINVAL;
    int error = to.file->flags & O_APPEND ? -EBADF : prepare_end(&from, READING);
    if (!error)
        error = prepare_end(&to, WRITING);
    if (error)
        return error;

    uint64_t size = source->node->size;
    uint64_t distance =
        (uint64_t)(from.offset > to.offset ? from.offset - to.offset : to.offset - from.offset);
    if (source->node == target->node) {
        length = min_of(length, size - min_of(size, (uint64_t)from.offset));
        if (distance < length)
            return -EINVAL;
    }
    return copy_between(&to, &from, length);
}

static long seek_from_end(struct handle *handle, long offset, int whence)
{
    struct stat status;
    int error = file_stat(&handle->file, &status);

    if (error || S_ISDIR(status.st_mode))
        return error ? error : -EINVAL;
    if (whence == SEEK_END)
        return __builtin_add_overflow(offset, status.st_size, &offset) || offset < 0 ? -EINVAL
                                                                                     : offset;
    if (offset < 0 || offset >= status.st_size)
        return -ENXIO;
    /* As lseek(2) allows, the only hole is the end. */
    return whence == SEEK_HOLE ? status.st_size : offset;
}

long sys_lseek(int fd, long offset, int whence)
{
    AUTO_FILE struct file *file = fd_get(fd);
    struct handle *handle = handle_of(file);

    if (!file)
        return -EBADF;
    if ((unsigned)whence > SEEK_HOLE)
        return -EINVAL;
    if (!handle || S_ISCHR(handle->node->mode))
        return handle ? 0 : -ESPIPE;
    if (whence != SEEK_SET && whence != SEEK_CUR)
        offset = seek_from_end(handle, offset, whence);
    else if (__builtin_add_overflow(offset, whence == SEEK_CUR ? file->position : 0, &offset) ||
             offset < 0)
        return -EINVAL;
    if (offset >= 0)
        file->position = (uint64_t)offset;
    return offset;
}

long sys_fallocate(int fd, int mode, long offset, long length)
{
    AUTO_FILE struct file *file = fd_get(fd);
    struct handle *handle = handle_of_regular(file);
    uint64_t end = (uint64_t)offset + (uint64_t)length;

    if (!file)
        return -EBADF;
    if (offset < 0 || length <= 0)
        return -EINVAL;
    if (mode & ~FALLOC_FL_KEEP_SIZE)
        return -EOPNOTSUPP;
    if (!file_is_writable(file))
        return -EBADF;
    if (!handle)
        return file_is_pipe(file) ? -ESPIPE : -ENODEV;
    if (end > MAX_FILE_SIZE || (mode == 0 && end > handle->node->size && check_size_limit(end)))
        return -EFBIG;
    if (!handle->node->operations->allocate)
        return -EOPNOTSUPP;
    return handle->node->operations->allocate(handle, mode == 0, (uint64_t)offset, end);
}

long sys_fadvise64(int fd, long offset, long length, int advice)
{
    (void)offset;
    AUTO_FILE struct file *file = fd_get(fd);

    if (!file || file_is_pipe(file))
        return file ? -ESPIPE : -EBADF;
    return length < 0 || (unsigned)advice > POSIX_FADV_NOREUSE ? -EINVAL : 0;
}

long sys_fsync(int fd)
{
    AUTO_FILE struct file *file = fd_get(fd);
    struct handle *handle = handle_of(file);

    if (!handle || S_ISCHR(handle->node->mode))
        return file ? -EINVAL : -EBADF;
    return handle->node->operations->sync ? handle->node->operations->sync(handle) : 0;
}
