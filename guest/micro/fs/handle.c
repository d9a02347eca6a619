#include "guest/micro/fs/handle.h"

#include <sys/ioctl.h>

#include "guest/micro/fs/devices.h"
#include "guest/micro/fs/fs.h"
#include "guest/micro/ipc/pipe.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/task.h"

static struct handle *as_handle(struct file *file)
{
    return CONTAINER_OF(file, struct handle, file);
}

static uint64_t size_limit(void)
{
    return current->process->limits[RLIMIT_FSIZE].rlim_cur;
}

int check_size_limit(uint64_t size)
{
    if (size > size_limit())
        signal_raise(SIGXFSZ);
    return size > min_of(size_limit(), MAX_FILE_SIZE) ? -EFBIG : 0;
}

static long handle_read(struct file *file, struct io *io, uint64_t *position)
{
    struct handle *handle = as_handle(file);

    if (S_ISDIR(handle->node->mode))
        return -EISDIR;
    if (S_ISCHR(handle->node->mode))
        return device_read(handle->node->special_device, io);
    long count = io->left ? handle->node->operations->read(handle, io, *position) : 0;
    if (count > 0)
        *position += (uint64_t)count;
    return count;
}

static long handle_write(struct file *file, struct io *io, uint64_t *position)
{
    struct handle *handle = as_handle(file);
    struct node *node = handle->node;

    if (S_ISCHR(node->mode))
        return device_write(node->special_device, io);
    if (io->left == 0)
        return 0;

    uint64_t start = file->flags & O_APPEND ? node->size : *position;
    int error = check_size_limit(start + 1);
    if (error)
        return error;
    io->left = min_of(io->left, min_of(size_limit(), MAX_FILE_SIZE) - start);
    long count = node->operations->write(handle, io, &start);
    if (count > 0)
        *position = start + (uint64_t)count;
    return count;
}

static long handle_ioctl(struct file *file, unsigned request, user_address argument)
{
    struct node *node = as_handle(file)->node;

    if (request != FIONREAD || !S_ISREG(node->mode))
        return -ENOTTY;
    int unread = (int)(node->size - file->position);
    return user_write(argument, &unread, sizeof unread);
}

static long handle_get_pages(struct file *file, uint64_t index, size_t count, bool for_writing,
                             physical_address *frames)
{
    struct handle *handle = as_handle(file);
    return handle->node->operations->get_pages(handle, index, count, for_writing, frames);
}

static int handle_write_back(struct file *file)
{
    struct handle *handle = as_handle(file);
    return handle->node->operations->write_back ? handle->node->operations->write_back(handle) : 0;
}

static void handle_release(struct file *file)
{
    struct handle *handle = as_handle(file);

    if (handle->entry && handle->node->operations->close && !(file->flags & O_PATH))
        handle->node->operations->close(handle);
    entry_drop(handle->entry);
}

static const struct file_operations unmappable_operations = {
    .read = handle_read,
    .write = handle_write,
    .ioctl = handle_ioctl,
    .release = handle_release,
};

static const struct file_operations mappable_operations = {
    .read = handle_read,
    .write = handle_write,
    .ioctl = handle_ioctl,
    .get_pages = handle_get_pages,
    .write_back = handle_write_back,
    .release = handle_release,
};

struct handle *handle_new(int flags)
{
    return file_new(sizeof(struct handle), &unmappable_operations, flags);
}

void handle_attach(struct handle *handle, struct entry *entry)
{
    handle->entry = entry_hold(entry);
    handle->node = entry->node;
    if (S_ISREG(entry->node->mode) && entry->node->operations->get_pages)
        handle->file.operations = &mappable_operations;
}

struct handle *handle_of(struct file *file)
{
    return file && file->operations->release == handle_release ? as_handle(file) : NULL;
}

struct handle *handle_of_regular(struct file *file)
{
    struct handle *handle = handle_of(file);
    return handle && S_ISREG(handle->node->mode) ? handle : NULL;
}

struct handle *handle_behind(struct file *file)
{
    return handle_of(file_is_pipe(file) ? pipe_origin(file) : file);
}

bool fs_is_zero_device(const struct file *file)
{
    const struct handle *handle = handle_of((struct file *)file);
    return handle && S_ISCHR(handle->node->mode) && handle->node->special_device == DEVICE_ZERO;
}

/* The node of a file that has none: a pipe, a socket, a standard stream. */
struct stand_in {
    struct node node;
    struct file *file;
};

static int stand_in_change(struct entry *entry, struct handle *handle, const struct change *change)
{
    (void)entry;
    (void)handle;
    return change->parts & CHANGE_SIZE ? -EINVAL : 0;
}

static void stand_in_release(struct node *node)
{
    struct stand_in *stand_in = CONTAINER_OF(node, struct stand_in, node);

    file_drop(stand_in->file);
    heap_free(stand_in);
}

static const struct node_operations stand_in_operations = {
    .change = stand_in_change,
    .release = stand_in_release,
};

struct entry *file_entry(struct file *file)
{
    struct handle *handle = handle_behind(file);
    if (handle)
        return entry_hold(handle->entry);

    struct stand_in *stand_in = heap_new(sizeof *stand_in);
    node_init(&stand_in->node, &stand_in_operations, S_IRUSR | S_IWUSR, 0, file->number);
    stand_in->file = file_hold(file);
    return entry_new(NULL, "", &stand_in->node);
}

struct file *entry_stand_in_for(const struct entry *entry)
{
    if (entry->node->operations != &stand_in_operations)
        return NULL;
    return CONTAINER_OF(entry->node, struct stand_in, node)->file;
}

long entry_describe(const struct entry *entry, char *text)
{
    struct file *file = entry_stand_in_for(entry);

    if (file) {
        const char *kind = file->operations->kind;
        return (long)(file->operations->mode
                          ? format(text, PATH_MAX, "%s:[%lu]", kind, file->number)
                          : format(text, PATH_MAX, "anon_inode:[%s]", kind));
    }
    long length = entry_path(entry, text);
    if (length >= 0 && entry->deleted)
        length += (long)format(text + length, PATH_MAX - (size_t)length, " (deleted)");
    return length;
}

int entry_stat(struct entry *entry, struct file *file, struct stat *status)
{
    struct file *other = entry_stand_in_for(entry);
    if (other)
        return file_stat(other, status);

    const struct node_operations *operations = entry->node->operations;
    int error = operations->refresh ? operations->refresh(entry, handle_of(file)) : 0;
    node_stat(entry->node, status);
    return error;
}

int file_stat(struct file *file, struct stat *status)
{
    struct handle *handle = handle_behind(file);
    if (handle)
        return entry_stat(handle->entry, &handle->file, status);

    *status = (struct stat){.st_dev = DEVICE_ANONYMOUS,
                            .st_ino = file->number,
                            .st_mode = file->operations->mode | S_IRUSR | S_IWUSR,
                            .st_nlink = 1,
                            .st_blksize = PAGE_BYTES};
    return 0;
}
