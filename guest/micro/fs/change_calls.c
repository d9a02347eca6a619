/* System calls that change a node's attributes. */
#include <sys/time.h>
#include <utime.h>

#include "guest/micro/fs/calls.h"
#include "guest/micro/fs/fd.h"
#include "guest/micro/fs/handle.h"
#include "guest/micro/fs/path.h"
#include "guest/micro/process/time.h"

#define UNCHANGED_ID ((unsigned)-1)

static int apply(const struct place *place, struct change change)
{
    const struct node *node = place->entry->node;

    if ((change.parts & CHANGE_MODE) && S_ISLNK(node->mode))
        return -EOPNOTSUPP;
    if (!node->operations->change)
        return -EPERM;
    return node->operations->change(place->entry, handle_of(place->file), &change);
}

static int change_path(int at, user_address path, int flags, struct change change)
{
    AUTO_PLACE struct place place = {0};

    if (flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
        return -EINVAL;
    int error = path_resolve_user(at, path, path_flags_of(flags), &place);
    return error ? error : apply(&place, change);
}

static int change_file(int fd, struct change change)
{
    AUTO_PLACE struct place place = {0};
    int error = path_of_file(fd_get(fd), &place);

    return error ? error : apply(&place, change);
}

static struct change new_mode(unsigned mode)
{
    return (struct change){.parts = CHANGE_MODE, .mode = mode & PERMISSION_BITS};
}

long sys_fchmodat(int at, user_address path, unsigned mode)
{
    return change_path(at, path, 0, new_mode(mode));
}

long sys_fchmod(int fd, unsigned mode)
{
    return change_file(fd, new_mode(mode));
}

static struct change new_owner(unsigned owner, unsigned group)
{
    return (struct change){.parts = (owner == UNCHANGED_ID ? 0 : CHANGE_OWNER) |
                                    (group == UNCHANGED_ID ? 0 : CHANGE_GROUP),
                           .owner = owner,
                           .group = group};
}

long sys_fchownat(int at, user_address path, unsigned owner, unsigned group, int flags)
{
    return change_path(at, path, flags, new_owner(owner, group));
}

long sys_fchown(int fd, unsigned owner, unsigned group)
{
    return change_file(fd, new_owner(owner, group));
}

static int resize(const struct place *place, uint64_t size)
{
    const struct node *node = place->entry->node;

    if (!S_ISREG(node->mode))
        return S_ISDIR(node->mode) ? -EISDIR : -EINVAL;
    if (size > node->size && check_size_limit(size))
        return -EFBIG;
    return apply(place, (struct change){.parts = CHANGE_SIZE, .size = size});
}

long sys_truncate(user_address path, long size)
{
    AUTO_PLACE struct place place = {0};
    int error = size < 0 ? -EINVAL : path_resolve_user(AT_FDCWD, path, PATH_FOLLOW, &place);

    return error ? error : resize(&place, (uint64_t)size);
}

long sys_ftruncate(int fd, long size)
{
    AUTO_PLACE struct place place = {0};
    int error = size < 0 ? -EINVAL : path_of_file(fd_get(fd), &place);

    if (error)
        return error;
    return file_is_writable(place.file) ? resize(&place, (uint64_t)size) : -EINVAL;
}

static bool is_valid_time(struct timespec time)
{
    return (uint64_t)time.tv_nsec < SECOND || time.tv_nsec == UTIME_NOW ||
           time.tv_nsec == UTIME_OMIT;
}

/* NULL `times` means now, and a null `path` means the file that `at` numbers. */
static int change_times(int at, user_address path, const struct timespec *times, int flags)
{
    struct timespec now = {.tv_nsec = UTIME_NOW};
    struct change change = {.parts = CHANGE_TIMES,
                            .accessed = times ? times[0] : now,
                            .modified = times ? times[1] : now};

    if (!is_valid_time(change.accessed) || !is_valid_time(change.modified))
        return -EINVAL;
    if (change.accessed.tv_nsec == UTIME_OMIT && change.modified.tv_nsec == UTIME_OMIT)
        return 0;
    if (path || at == AT_FDCWD)
        return change_path(at, path, flags, change);
    return flags ? -EINVAL : change_file(at, change);
}

long sys_utimensat(int at, user_address path, user_address times, int flags)
{
    struct timespec given[2];

    if (times && user_read(given, times, sizeof given))
        return -EFAULT;
    return change_times(at, path, times ? given : NULL, flags);
}

long sys_futimesat(int at, user_address path, user_address times)
{
    struct timeval given[2];
    struct timespec converted[2];

    if (!times)
        return change_times(at, path, NULL, 0);
    if (user_read(given, times, sizeof given))
        return -EFAULT;
    for (size_t i = 0; i < COUNT_OF(given); i++) {
        if ((uint64_t)given[i].tv_usec >= SECOND / MICROSECOND)
            return -EINVAL;
        converted[i] = (struct timespec){given[i].tv_sec, given[i].tv_usec * (long)MICROSECOND};
    }
    return change_times(at, path, converted, 0);
}

long sys_utime(user_address path, user_address times)
{
    struct utimbuf given = {0};

    if (times && user_read(&given, times, sizeof given))
        return -EFAULT;
    struct timespec converted[] = {{.tv_sec = given.actime}, {.tv_sec = given.modtime}};
    return change_times(AT_FDCWD, path, times ? converted : NULL, 0);
}
