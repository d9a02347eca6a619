/* System calls that make, move, read and remove names, and the working folder. */
#include <linux/fs.h>

#include "guest/micro/fs/calls.h"
#include "guest/micro/fs/fd.h"
#include "guest/micro/fs/fs.h"
#include "guest/micro/fs/handle.h"
#include "guest/micro/fs/path.h"
#include "guest/micro/process/task.h"

static int create_at(int at, user_address path, struct creation creation)
{
    AUTO_PLACE struct place place = {0};
    int error = path_resolve_user(at, path, PATH_NAME, &place);

    return error ? error : place_create(&place, creation, NULL);
}

long sys_mkdirat(int at, user_address path, unsigned mode)
{
    return create_at(at, path,
                     (struct creation){.mode = S_IFDIR | (mode & (ACCESSPERMS | S_ISVTX))});
}

long sys_mknodat(int at, user_address path, unsigned mode, unsigned device)
{
    mode_t type = mode & S_IFMT ? mode & S_IFMT : S_IFREG;
    bool is_device = type == S_IFCHR || type == S_IFBLK;

    if (!is_device && type != S_IFREG && type != S_IFIFO && type != S_IFSOCK)
        return type == S_IFDIR ? -EPERM : -EINVAL;
    return create_at(at, path,
                     (struct creation){.mode = type | (mode & PERMISSION_BITS),
                                       .special_device = is_device ? device : 0});
}

long sys_symlinkat(user_address target, int at, user_address path)
{
    char text[PATH_MAX];
    long length = user_read_string(text, target, sizeof text);

    if (length <= 0)
        return length ? length : -ENOENT;
    return create_at(at, path, (struct creation){.mode = S_IFLNK | ACCESSPERMS, .target = text});
}

int fs_make_socket(const char *path, uint64_t *identity)
{
    AUTO_PLACE struct place place = {0};
    int error = path_resolve(AT_FDCWD, path, PATH_NAME, &place);

    if (!error)
        error = place_create(&place, (struct creation){.mode = S_IFSOCK | ACCESSPERMS}, NULL);
    if (!error)
        *identity = place.entry->node->number;
    return error == -EEXIST ? -EADDRINUSE : error;
}

int fs_find_socket(const char *path, uint64_t *identity)
{
    AUTO_PLACE struct place place = {0};
    int error = path_resolve(AT_FDCWD, path, PATH_FOLLOW, &place);
    if (error)
        return error;

    const struct node *node = place.entry->node;
    if (!S_ISSOCK(node->mode) || node->device != DEVICE_RAM)
        return -ECONNREFUSED;
    *identity = node->number;
    return 0;
}

long sys_readlinkat(int at, user_address path, user_address buffer, int size)
{
    AUTO_PLACE struct place place = {0};
    char text[PATH_MAX];
    long length = size > 0 ? user_read_string(text, path, sizeof text) : -EINVAL;
    int error = length < 0 ? (int)length : path_resolve(at, text, PATH_EMPTY, &place);

    if (error)
        return error;
    if (!S_ISLNK(place.entry->node->mode))
        return length > 0 ? -EINVAL : -ENOENT;
    length = place.entry->node->operations->read_link(place.entry, text);
    if (length > size)
        length = size;
    return length >= 0 && user_write(buffer, text, (size_t)length) ? -EFAULT : length;
}

long sys_linkat(int source_at, user_address source_path, int at, user_address path, int flags)
{
    AUTO_PLACE struct place source = {0};
    AUTO_PLACE struct place place = {0};

    if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
        return -EINVAL;
    flags |= flags & AT_SYMLINK_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW;
    int error = path_resolve_user(source_at, source_path, path_flags_of(flags), &source);
    if (!error)
        error = path_resolve_user(at, path, PATH_NAME, &place);
    if (error || place.entry)
        return error ? error : -EEXIST;

    const struct node *folder = place.folder->node;
    if (place.trailing_slash || !folder->operations->link)
        return -ENOENT;
    if (source.entry->node->device != folder->device)
        return -EXDEV;
    if (entry_is_folder(source.entry))
        return -EPERM;
    return folder->operations->link(place.folder, place.name, source.entry);
}

static int check_rmdir(const struct place *place)
{
    if (place->ending == ENDS_IN_DOT)
        return -EINVAL;
    if (place->ending == ENDS_IN_DOTS)
        return -ENOTEMPTY;
    if (!entry_is_folder(place->entry))
        return -ENOTDIR;
    return place->entry->mounted ? -EBUSY : 0;
}

static int check_unlink(const struct place *place)
{
    if (entry_is_folder(place->entry))
        return -EISDIR;
    return place->trailing_slash ? -ENOTDIR : 0;
}

long sys_unlinkat(int at, user_address path, int flags)
{
    AUTO_PLACE struct place place = {0};
    int error = flags & ~AT_REMOVEDIR ? -EINVAL : path_resolve_user(at, path, PATH_NAME, &place);

    if (error || !place.entry)
        return error ? error : -ENOENT;
    error = flags & AT_REMOVEDIR ? check_rmdir(&place) : check_unlink(&place);
    if (error)
        return error;
    const struct node_operations *operations = place.folder->node->operations;
    return operations->remove ? operations->remove(place.entry) : -EPERM;
}

/* In Linux's order, which decides the error where several apply. */
static int check_rename(const struct place *from, const struct place *to, unsigned flags)
{
    bool exchange = flags & RENAME_EXCHANGE;

    if (from->folder && to->folder && from->folder->node->device != to->folder->node->device)
        return -EXDEV;
    if (from->ending != ENDS_IN_NAME || !from->folder)
        return -EBUSY;
    if (to->ending != ENDS_IN_NAME || !to->folder)
        return flags & RENAME_NOREPLACE ? -EEXIST : -EBUSY;
    if (!from->entry || (exchange && !to->entry))
        return -ENOENT;
    if (to->entry && (flags & RENAME_NOREPLACE))
        return -EEXIST;

    bool moves_folder = entry_is_folder(from->entry);
    if ((from->trailing_slash && !moves_folder) ||
        (to->trailing_slash && !entry_is_folder(exchange ? to->entry : from->entry)))
        return -ENOTDIR;
    if (entry_is_within(to->folder, from->entry))
        return -EINVAL;
    if (to->entry && entry_is_within(from->folder, to->entry))
        return exchange ? -EINVAL : -ENOTEMPTY;
    if (to->entry && !exchange && moves_folder != entry_is_folder(to->entry))
        return moves_folder ? -ENOTDIR : -EISDIR;
    if (from->entry->mounted || (to->entry && to->entry->mounted))
        return -EBUSY;
    return from->folder->node->operations->rename ? 0 : -EPERM;
}

long sys_renameat2(int from_at, user_address from_path, int to_at, user_address to_path,
                   unsigned flags)
{
    AUTO_PLACE struct place from = {0};
    AUTO_PLACE struct place to = {0};

    if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
        return -EINVAL;
    int error = path_resolve_user(from_at, from_path, PATH_NAME, &from);
    if (!error)
        error = path_resolve_user(to_at, to_path, PATH_NAME, &to);
    if (!error)
        error = check_rename(&from, &to, flags);
    if (error || (to.entry && to.entry->node == from.entry->node))
        return error;
    return from.folder->node->operations->rename(from.entry, to.folder, to.name, to.entry,
                                                 flags == RENAME_EXCHANGE);
}

static int enter(struct entry *entry)
{
    if (!entry_is_folder(entry))
        return -ENOTDIR;
    context_enter(current->process->fs, entry);
    return 0;
}

long sys_chdir(user_address path)
{
    AUTO_PLACE struct place place = {0};
    int error = path_resolve_user(AT_FDCWD, path, PATH_FOLLOW, &place);

    return error ? error : enter(place.entry);
}

int fs_change_folder(const char *path)
{
    AUTO_PLACE struct place place = {0};
    int error = path_resolve_from(root_entry, path, PATH_FOLLOW, &place);

    return error ? error : enter(place.entry);
}

long sys_fchdir(int fd)
{
    AUTO_PLACE struct place place = {0};
    int error = path_of_file(fd_get_any(fd), &place);

    return error ? error : enter(place.entry);
}

long sys_getcwd(user_address buffer, size_t size)
{
    const struct entry *workdir = context_workdir(current->process->fs);
    char path[PATH_MAX];
    long length = workdir->deleted ? -ENOENT : entry_path(workdir, path);

    if (length < 0)
        return length;
    if ((size_t)length >= size)
        return -ERANGE;
    return user_write(buffer, path, (size_t)length + 1) ? -EFAULT : length + 1;
}

long sys_umask(unsigned mask)
{
    mode_t old = current->process->fs->umask;

    current->process->fs->umask = mask & ACCESSPERMS;
    return old;
}
