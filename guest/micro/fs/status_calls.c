/* System calls that read a node's attributes, or its filesystem's. */
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "guest/micro/fs/calls.h"
#include "guest/micro/fs/fd.h"
#include "guest/micro/fs/grant.h"
#include "guest/micro/fs/handle.h"
#include "guest/micro/fs/path.h"
#include "guest/micro/fs/ram.h"
#include "guest/micro/memory/frames.h"

#define STAT_FLAGS (AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT | AT_STATX_SYNC_TYPE)
#define STATFS_FLAGS_VALID 0x20

static int stat_path(int at, user_address path, int flags, struct stat *status)
{
    AUTO_PLACE struct place place = {0};
    int error =
        flags & ~STAT_FLAGS ? -EINVAL : path_resolve_user(at, path, path_flags_of(flags), &place);

    if (error)
        return error;
    if (place.file)
        return file_stat(place.file, status);
    /* A granted folder has just been asked for the last name, and that is the costly part. */
    if (place.ending == ENDS_IN_NAME && entry_is_granted(place.entry) && !place.entry->mounted) {
        node_stat(place.entry->node, status);
        return 0;
    }
    return entry_stat(place.entry, NULL, status);
}

long sys_newfstatat(int at, user_address path, user_address buffer, int flags)
{
    struct stat status;
    int error = stat_path(at, path, flags, &status);

    return error ? error : user_write(buffer, &status, sizeof status);
}

long sys_fstat(int fd, user_address buffer)
{
    AUTO_FILE struct file *file = fd_get_any(fd);
    struct stat status;
    int error = file ? file_stat(file, &status) : -EBADF;

    return error ? error : user_write(buffer, &status, sizeof status);
}

static struct statx_timestamp timestamp_of(struct timespec time)
{
    return (struct statx_timestamp){.tv_sec = time.tv_sec, .tv_nsec = (uint32_t)time.tv_nsec};
}

long sys_statx(int at, user_address path, int flags, unsigned mask, user_address buffer)
{
    struct stat status;

    if ((mask & STATX__RESERVED) || (flags & AT_STATX_SYNC_TYPE) == AT_STATX_SYNC_TYPE)
        return -EINVAL;
    int error = stat_path(at, path, flags, &status);
    if (error)
        return error;

    struct statx extended = {.stx_mask = STATX_BASIC_STATS,
                             .stx_blksize = (uint32_t)status.st_blksize,
                             .stx_nlink = (uint32_t)status.st_nlink,
                             .stx_uid = status.st_uid,
                             .stx_gid = status.st_gid,
                             .stx_mode = (uint16_t)status.st_mode,
                             .stx_ino = status.st_ino,
                             .stx_size = (uint64_t)status.st_size,
                             .stx_blocks = (uint64_t)status.st_blocks,
                             .stx_atime = timestamp_of(status.st_atim),
                             .stx_ctime = timestamp_of(status.st_ctim),
                             .stx_mtime = timestamp_of(status.st_mtim),
                             .stx_rdev_major = device_major(status.st_rdev),
                             .stx_rdev_minor = device_minor(status.st_rdev),
                             .stx_dev_major = device_major(status.st_dev),
                             .stx_dev_minor = device_minor(status.st_dev)};
    return user_write(buffer, &extended, sizeof extended);
}

long sys_faccessat2(int at, user_address path, int mode, int flags)
{
    AUTO_PLACE struct place place = {0};

    if ((mode & ~(R_OK | W_OK | X_OK)) ||
        (flags & ~(AT_EACCESS | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)))
        return -EINVAL;
    int error = path_resolve_user(at, path, path_flags_of(flags), &place);
    if (error)
        return error;

    const struct node *node = place.entry->node;
    if ((mode & X_OK) && !S_ISDIR(node->mode) && !(node->mode & EXECUTE_BITS))
        return -EACCES;
    return (mode & W_OK) && entry_is_granted(place.entry) && !grant_of(node)->writable ? -EROFS : 0;
}

static int describe_filesystem(struct entry *entry, user_address buffer)
{
    const struct node *node = entry->node;
    struct statfs status = {.f_type = node->device == DEVICE_PROC ? PROC_SUPER_MAGIC : PIPEFS_MAGIC,
                            .f_fsid = {{(int)node->device}},
                            .f_bsize = PAGE_BYTES,
                            .f_frsize = PAGE_BYTES,
                            .f_namelen = NAME_MAX,
                            .f_flags = STATFS_FLAGS_VALID};

    if (node->device == DEVICE_RAM) {
        status.f_type = TMPFS_MAGIC;
        status.f_blocks = status.f_files = frames_total();
        status.f_bfree = status.f_bavail = status.f_ffree = ram_room();
    } else if (entry_is_granted(entry)) {
        int error = grant_describe(grant_of(node), &status);
        if (error)
            return error;
        status.f_type = V9FS_MAGIC;
        status.f_flags |= grant_of(node)->writable ? 0 : ST_RDONLY;
    }
    return user_write(buffer, &status, sizeof status);
}

long sys_statfs(user_address path, user_address buffer)
{
    AUTO_PLACE struct place place = {0};
    int error = path_resolve_user(AT_FDCWD, path, PATH_FOLLOW, &place);

    return error ? error : describe_filesystem(place.entry, buffer);
}

long sys_fstatfs(int fd, user_address buffer)
{
    AUTO_PLACE struct place place = {0};
    int error = path_of_file(fd_get_any(fd), &place);

    return error ? error : describe_filesystem(place.entry, buffer);
}
