/* Opening files. */
#include <sys/mman.h>

#include "guest/micro/fs/calls.h"
#include "guest/micro/fs/devices.h"
#include "guest/micro/fs/fd.h"
#include "guest/micro/fs/fs.h"
#include "guest/micro/fs/handle.h"
#include "guest/micro/fs/path.h"
#include "guest/micro/fs/ram.h"
#include "guest/micro/ipc/pipe.h"

#define PATH_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW)
/* These stay with the open file, for F_GETFL. */
#define LASTING_FLAGS                                                              \
    (O_ACCMODE | O_APPEND | O_NONBLOCK | O_SYNC | O_ASYNC | O_DIRECT | O_NOATIME | \
     OPEN_LARGE_FILE | PATH_FLAGS)
#define MEMORY_FILE_PREFIX "memfd:"

static struct file *attached(struct entry *entry, int flags)
{
    struct handle *handle = handle_new(flags & LASTING_FLAGS);

    handle_attach(handle, entry);
    return &handle->file;
}

/* Through /proc/self/fd. A standard stream is shared, as by dup. */
static int reopen(struct file *other, int flags, struct file **file)
{
    if (file_is_pipe(other))
        return pipe_reopen(other, flags & LASTING_FLAGS, file);
    if (!S_ISFIFO(other->operations->mode))
        return -ENXIO;
    *file = file_hold(other);
    return 0;
}

static int open_special(struct entry *entry, int flags, struct file **file)
{
    struct node *node = entry->node;

    if (S_ISLNK(node->mode))
        return -ELOOP;
    /* A FIFO or a device in a granted folder is the host's, and out of reach. */
    if (node->device != DEVICE_RAM)
        return -EACCES;
    if (S_ISFIFO(node->mode)) {
        AUTO_FILE struct file *origin = attached(entry, O_PATH);
        return pipe_open_fifo(&node->pipe, origin, flags & LASTING_FLAGS, file);
    }
    if (!S_ISCHR(node->mode) || !device_exists(node->special_device))
        return -ENXIO;
    *file = attached(entry, flags);
    return 0;
}

static int open_entry(struct entry *entry, int flags, struct file **file)
{
    struct node *node = entry->node;

    if ((flags & O_DIRECTORY) && !S_ISDIR(node->mode))
        return -ENOTDIR;
    if (flags & O_PATH) {
        *file = attached(entry, flags);
        return 0;
    }
    if (entry_stand_in_for(entry))
        return reopen(entry_stand_in_for(entry), flags, file);
    if (S_ISDIR(node->mode) && (flags & (O_ACCMODE | O_CREAT | O_TRUNC)))
        return -EISDIR;
    if (!S_ISDIR(node->mode) && !S_ISREG(node->mode))
        return open_special(entry, flags, file);

    AUTO_FILE struct file *opened = attached(entry, flags);
    opened->flags |= flags & O_TRUNC;
    int error = node->operations->open ? node->operations->open(handle_of(opened)) : 0;
    opened->flags &= ~O_TRUNC;
    if (!error)
        *file = file_hold(opened);
    return error;
}

static int create_and_open(struct place *place, int flags, mode_t mode, struct file **file)
{
    struct handle *handle = handle_new(flags & (LASTING_FLAGS | O_EXCL | O_TRUNC));
    AUTO_FILE struct file *opened = &handle->file;
    int error = place_create(place, (struct creation){.mode = S_IFREG | mode}, handle);
    if (error)
        return error;

    handle_attach(handle, place->entry);
    opened->flags &= LASTING_FLAGS;
    *file = file_hold(opened);
    return 0;
}

static int open_path(int at, user_address path, int flags, mode_t mode, struct file **file)
{
    bool exclusive = (flags & O_CREAT) && (flags & O_EXCL);
    bool only_reads = !(flags & (O_ACCMODE | O_CREAT | O_TRUNC | O_PATH));
    AUTO_PLACE struct place place = {.read_flags = flags & LASTING_FLAGS};
    int error =
        path_resolve_user(at, path,
                          (flags & O_NOFOLLOW || exclusive ? 0 : PATH_FOLLOW) |
                              (flags & O_CREAT ? PATH_NAME : 0) | (only_reads ? PATH_READ : 0),
                          &place);

    if (error)
        return error;
    if (place.file) {
        place.file->flags = place.read_flags; /* without the O_DIRECTORY that a slash implies */
        *file = file_hold(place.file);
        return 0;
    }
    if ((flags & O_CREAT) && place.trailing_slash && place.ending == ENDS_IN_NAME)
        return -EISDIR;
    if (!place.entry || exclusive)
        return create_and_open(&place, flags, mode, file);
    return open_entry(place.entry, flags, file);
}

long sys_openat(int at, user_address path, int flags, unsigned mode)
{
    bool close_on_exec = flags & O_CLOEXEC;
    struct file *file = NULL;

    flags = flags & O_PATH ? flags & PATH_FLAGS : flags | OPEN_LARGE_FILE;
    if ((flags & O_CREAT) && (flags & O_DIRECTORY))
        return -EINVAL;
    if ((flags & O_TMPFILE) == O_TMPFILE)
        return -EOPNOTSUPP;
    if (fd_next_free(0) < 0)
        return -EMFILE;

    int error = -ESTALE;
    for (int i = 0; i < STALE_TRIES && error == -ESTALE; i++)
        error = open_path(at, path, flags, mode & PERMISSION_BITS, &file);
    return error ? error : fd_install(file, close_on_exec);
}

int fs_open_program(int folder, const char *path, int flags, struct file **file)
{
    AUTO_PLACE struct place place = {0};
    int error = path_resolve(folder, path, path_flags_of(flags), &place);
    if (error)
        return error;

    const struct node *node = place.entry->node;
    if (S_ISLNK(node->mode))
        return -ELOOP;
    if (!S_ISREG(node->mode) || !(node->mode & EXECUTE_BITS))
        return -EACCES;
    return open_entry(place.entry, O_RDONLY | OPEN_LARGE_FILE, file);
}

struct file *fs_new_memory_file(const char *name, uint64_t size)
{
    struct node *node = &ram_node_new(&(struct creation){.mode = S_IFREG | ACCESSPERMS})->node;
    AUTO_ENTRY struct entry *entry = entry_new(NULL, name, node);

    node->links = 0;
    node->size = size;
    entry->deleted = true;
    return attached(entry, O_RDWR | OPEN_LARGE_FILE);
}

long sys_memfd_create(user_address name, unsigned flags)
{
    char full_name[NAME_MAX + 1] = MEMORY_FILE_PREFIX;
    size_t prefix = strlen(MEMORY_FILE_PREFIX);

    if (flags & ~(MFD_CLOEXEC | MFD_ALLOW_SEALING))
        return -EINVAL;
    long length = user_read_string(full_name + prefix, name, sizeof full_name - prefix);
    if (length < 0)
        return length == -ENAMETOOLONG ? -EINVAL : length;

    struct file *file = fs_new_memory_file(full_name, 0);
    ram_of(handle_of(file)->node)->file.sealable = flags & MFD_ALLOW_SEALING;
    return fd_install(file, flags & MFD_CLOEXEC);
}
