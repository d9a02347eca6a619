#include "broker/files/fid.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "broker/files/place.h"
#include "policy/scope.h"

static struct fid **link_to(struct mount *mount, uint32_t number)
{
    struct fid **link = &mount->fids[number % MOUNT_FID_BUCKETS];
    while (*link && (*link)->number != number)
        link = &(*link)->next;
    return link;
}

struct fid *fid_find(struct mount *mount, uint32_t number)
{
    return *link_to(mount, number);
}

static bool has_room_for_path(const struct mount *mount, const char *path)
{
    return mount->files->path_bytes + strlen(path) <= mount_share(mount, FILES_MAX_PATH_BYTES);
}

int fid_check_room(const struct mount *mount, const char *path)
{
    bool has_fid = mount->files->fid_count < mount_share(mount, FILES_MAX_FIDS);
    return has_fid && has_room_for_path(mount, path) ? 0 : EMFILE;
}

/* `path` may be NULL. */
static void set_path(struct files *files, struct fid *fid, const char *path)
{
    AUTO_FREE char *old = fid->path;
    files->path_bytes -= old ? strlen(old) : 0;
    files->path_bytes += path ? strlen(path) : 0;
    fid->path = path ? string_copy(path) : NULL;
}

struct fid *fid_point(struct mount *mount, uint32_t number, const struct place *place)
{
    struct fid **link = link_to(mount, number);
    if (!*link) {
        *link = memory_new(1, sizeof **link);
        (*link)->number = number;
        mount->files->fid_count++;
    }
    struct fid *fid = *link;
    set_path(mount->files, fid, place->path);
    fid->identity = identity_of(&place->status);
    fid->protection = place->protection;
    return fid;
}

bool fid_is_writing(const struct mount *mount, struct identity file)
{
    for (size_t i = 0; i < MOUNT_FID_BUCKETS; i++) {
        for (const struct fid *fid = mount->fids[i]; fid; fid = fid->next) {
            if (fid->handle && fid->handle->writable && identity_equal(fid->identity, file))
                return true;
        }
    }
    return false;
}

static void end_linked(struct files *files, struct fid **link)
{
    struct fid *fid = *link;
    *link = fid->next;
    if (fid->handle)
        handle_close(files, fid->handle);
    set_path(files, fid, NULL);
    files->fid_count--;
    free(fid);
}

void fid_end(struct mount *mount, struct fid *fid)
{
    struct fid **link = link_to(mount, fid->number);
    INVARIANT(*link);
    end_linked(mount->files, link);
}

void fid_end_all(struct mount *mount)
{
    for (size_t i = 0; i < MOUNT_FID_BUCKETS; i++) {
        while (mount->fids[i])
            end_linked(mount->files, &mount->fids[i]);
    }
}

/* `path` with its folder `from` exchanged for `to`, or NULL if it does not lie in `from`. */
static char *rebase(const char *path, const char *from, const char *to)
{
    size_t length = strlen(from);
    if (strncmp(path, from, length) != 0 || (path[length] != '\0' && path[length] != '/'))
        return NULL;
    return string_format("%s%s", to, &path[length]);
}

static const char *host_prefix(const struct folder *folder)
{
    const char *path = folder->capability->grant->host_path;
    return strcmp(path, "/") == 0 ? "" : path;
}

/* The same file's path through another grant, or NULL if that one does not reach it. */
static char *translate(const char *path, const struct folder *from, const struct folder *to)
{
    AUTO_FREE char *on_host = rebase(path, from->granted.guest_path, host_prefix(from));
    INVARIANT(on_host);
    return rebase(on_host, host_prefix(to), to->granted.guest_path);
}

static void move_fids(struct mount *mount, const char *from, const char *to)
{
    for (size_t i = 0; i < MOUNT_FID_BUCKETS; i++) {
        for (struct fid *fid = mount->fids[i]; fid; fid = fid->next) {
            AUTO_FREE char *path = rebase(fid->path, from, to);
            if (path && strlen(path) <= NINEP_MAX_PATH && has_room_for_path(mount, path))
                set_path(mount->files, fid, path);
        }
    }
}

void fid_follow_rename(const struct mount *mount, const char *from, const char *to)
{
    for (struct mount *each = mount->files->mounts; each; each = each->next) {
        /* No other grant reaches what is in persistent state. */
        if (mount->folder->granted.keeper || each->folder->granted.keeper) {
            if (each->folder == mount->folder)
                move_fids(each, from, to);
            continue;
        }
        AUTO_FREE char *old_path = translate(from, mount->folder, each->folder);
        AUTO_FREE char *new_path = translate(to, mount->folder, each->folder);
        /* A fid does not follow its file out of a narrowed folder. */
        if (old_path && new_path &&
            scope_holds(CLASS_FILESYSTEM, each->capability->scope, span_of_string(new_path)))
            move_fids(each, old_path, new_path);
    }
}
