#include "guest/linux/fs/folders.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include <linux/magic.h>

#include "guest/abi/handed.h"
#include "guest/abi/ninep.h"
#include "guest/linux/fs/layers.h"
#include "guest/linux/fs/ninep.h"
#include "guest/linux/fs/paths.h"
#include "guest/linux/host.h"

/*
 * With no cache, each open is one that the agent made, and the host's changes show at once. All
 * users share one attachment. The host has no extended attributes, so it is spared the questions.
 */
#define MOUNT_OPTIONS \
    "trans=fd,rfdno=%d,wfdno=%d,msize=%d,version=9p2000.L,cache=none,access=any,noxattr"

struct folder {
    char *name;  /* by which the host knows it */
    char *place; /* where it is mounted, or NULL once it is not */
    struct ninep *ninep;
    bool is_held;
    bool is_connected;
    struct folder *next;
};

static struct folder *folders;
static struct ninep_owner owner;

void folders_set_owner(uid_t user, gid_t group)
{
    owner = (struct ninep_owner){user, group};
}

/* An unmounted folder lives on until the agent has closed its last file there. */
static void forget_finished(void)
{
    for (struct folder **link = &folders; *link;) {
        struct folder *folder = *link;
        if (folder->place || folder->is_held || !ninep_try_free(folder->ninep)) {
            link = &folder->next;
            continue;
        }
        *link = folder->next;
        free(folder->name);
        free(folder);
    }
}

static bool is_in_root(const char *path)
{
    struct statfs filesystem;
    return statfs(path, &filesystem) == 0 && filesystem.f_type == OVERLAYFS_SUPER_MAGIC;
}

static bool is_granted(const char *path)
{
    struct statfs filesystem;
    return statfs(path, &filesystem) == 0 && filesystem.f_type == V9FS_MAGIC;
}

static int mount_at(const char *place, const char *name)
{
    forget_finished();
    int error = path_make_folders(place);
    if (error)
        return error;
    /* Grants do not overlap, but a layer's symlink may lead from one into another. */
    if (is_granted(place))
        return EBUSY;
    AUTO_FD int transport = -1;
    struct ninep *ninep =
        ninep_start(host_open(CHANNEL_FILES, span_of_string(name)), owner, &transport);
    if (!ninep)
        return errno;

    struct folder *folder = memory_new(1, sizeof *folder);
    *folder =
        (struct folder){string_copy(name), .ninep = ninep, .is_connected = true, .next = folders};
    folders = folder;
    AUTO_FREE char *options = string_format(MOUNT_OPTIONS, transport, transport, NINEP_MAX_MSIZE);
    if (mount(name, place, "9p", MS_NOSUID | MS_NODEV, options) < 0)
        return errno;
    folder->place = string_copy(place);
    return 0;
}

int folders_add(struct reader *fields)
{
    reader_u32(fields);
    AUTO_FREE char *name = frame_string(fields);
    return mount_at(name, name);
}

static bool holds_only_folders(const char *path, unsigned depth)
{
    if (depth == HANDED_MAX_DEPTH || !is_in_root(path) || layers_fill(path))
        return false;
    AUTO_LISTING DIR *listing = listing_open(AT_FDCWD, path);
    for (const struct dirent *entry; (entry = listing_next(listing));) {
        AUTO_FREE char *deeper = string_format("%s/%s", path, entry->d_name);
        if (!holds_only_folders(deeper, depth + 1))
            return false;
    }
    return listing != NULL;
}

static bool would_hide_nothing(const char *path)
{
    struct stat status;
    return lstat(path, &status) < 0 ? errno == ENOENT : holds_only_folders(path, 0);
}

/* Whether the first folder on `path` is neither the system's nor the image's. */
static bool is_on_free_ground(const char *path)
{
    AUTO_FREE char *top = string_format("%.*s", (int)(strchrnul(path + 1, '/') - path), path);
    struct stat status;
    if (handed_is_system_folder(top) || layers_fill(top))
        return false;
    return lstat(top, &status) < 0 ? errno == ENOENT : S_ISDIR(status.st_mode) && is_in_root(top);
}

void folders_add_late(struct reader *fields)
{
    uint32_t flags = reader_u32(fields);
    AUTO_FREE char *name = frame_string(fields);
    AUTO_FREE char *aside = string_format(HANDED_ASIDE "%s", name);
    if ((flags & FRAME_FOLDER_GRANTED) || (is_on_free_ground(name) && would_hide_nothing(name)))
        mount_at(name, name);
    else if (would_hide_nothing(aside))
        mount_at(aside, name);
}

static struct folder *find_mounted(const char *name)
{
    struct folder *folder = folders;
    while (folder && !(folder->place && strcmp(folder->name, name) == 0))
        folder = folder->next;
    return folder;
}

static void unmount(struct folder *folder)
{
    AUTO_FREE char *place = TAKE(folder->place);
    umount2(place, MNT_DETACH);
}

void folders_remove(struct reader *fields)
{
    AUTO_FREE char *name = frame_string(fields);
    struct folder *folder = find_mounted(name);
    if (!folder)
        return;
    ninep_cut(folder->ninep);
    folder->is_connected = false;
    unmount(folder);
}

size_t folders_connection_count(void)
{
    size_t count = 0;
    for (const struct folder *folder = folders; folder; folder = folder->next)
        count += folder->is_connected;
    return count;
}

uint64_t folders_requests_made(void)
{
    uint64_t count = 0;
    for (const struct folder *folder = folders; folder; folder = folder->next)
        count += ninep_requests_made(folder->ninep);
    return count;
}

int folders_hold(uint64_t deadline)
{
    for (struct folder *folder = folders; folder; folder = folder->next) {
        folder->is_held = ninep_hold(folder->ninep, deadline);
        if (!folder->is_held)
            return EBUSY;
    }
    return 0;
}

static void release(struct folder *folder)
{
    if (folder->is_held)
        ninep_resume(folder->ninep);
    folder->is_held = false;
}

void folders_disconnect(void)
{
    for (struct folder *folder = folders; folder; folder = folder->next) {
        ninep_cut(folder->ninep);
        folder->is_connected = false;
        release(folder);
    }
}

bool folders_reconnect(struct reader *fields)
{
    reader_u32(fields);
    AUTO_FREE char *name = frame_string(fields);
    struct folder *folder = find_mounted(name);
    if (folder)
        folder->is_connected =
            ninep_reconnect(folder->ninep, host_open(CHANNEL_FILES, span_of_string(name)));
    return folder != NULL;
}

void folders_resume(void)
{
    for (struct folder *folder = folders; folder; folder = folder->next)
        release(folder);
    for (struct folder *folder = folders; folder; folder = folder->next) {
        if (folder->place && !folder->is_connected)
            unmount(folder);
    }
}
