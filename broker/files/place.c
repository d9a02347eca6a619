#include "broker/files/place.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "policy/path.h"
#include "support/descriptor.h"

void place_release(struct place *place)
{
    memory_release(&place->path);
    fd_release(&place->fd);
}

void entry_release(struct entry *entry)
{
    place_release(&entry->folder);
    place_release(&entry->place);
}

/* Takes `fd`, or errno if there is none. */
static int examine(const struct call *call, int fd, struct place *place)
{
    place->fd = fd;
    if (fd < 0 || fstat(fd, &place->status) < 0)
        return errno;
    enum protection own = pins_protect_object(&call->files->pins, identity_of(&place->status));
    const struct granted_folder *granted = &call->mount->folder->granted;
    if (S_ISDIR(place->status.st_mode) && granted->writable && !granted->keeper &&
        is_evidence_folder(fd))
        own = protection_max(own, PROTECTION_READ_ONLY);
    place->protection = protection_max(place->protection, own);
    return 0;
}

/* `place` has its path, which lies in the mount's folder. */
static int resolve(const struct call *call, struct place *place)
{
    const struct granted_folder *granted = &call->mount->folder->granted;
    const char *rest = &place->path[strlen(granted->guest_path)];
    return examine(
        call, descriptor_beneath(granted->fd, rest[0] == '/' ? &rest[1] : ".", O_NOFOLLOW), place);
}

static const char *mount_path(const struct call *call)
{
    const struct granted_folder *granted = &call->mount->folder->granted;
    return granted->keeper ? granted->guest_path : call->mount->capability->scope;
}

int place_of_root(const struct call *call, struct place *place)
{
    place->path = string_copy(call->mount->folder->granted.guest_path);
    struct reader beneath = reader_of(span_of_string(mount_path(call)));
    reader_take(&beneath, strlen(place->path));
    reader_accept(&beneath, "/");
    int status = resolve(call, place);
    /* A narrowed folder is reached name by name, so that it has what protection passes down. */
    while (!status && !reader_done(&beneath))
        status = place_descend(call, place, reader_until(&beneath, '/'));
    return status || S_ISDIR(place->status.st_mode) ? status : ENOTDIR;
}

static bool is_nameless(const struct fid *fid)
{
    struct stat status;
    return fid->handle && fstat(fid->handle->fd, &status) == 0 && status.st_nlink == 0;
}

int place_of_fid(const struct call *call, const struct fid *fid, struct place *place)
{
    place->path = string_copy(fid->path);
    place->protection = fid->protection;
    if (is_nameless(fid))
        return examine(call, fcntl(fid->handle->fd, F_DUPFD_CLOEXEC, 0), place);
    int status = resolve(call, place);
    if (status == ELOOP || status == ENOTDIR)
        return ESTALE;
    if (status == 0 && !identity_equal(identity_of(&place->status), fid->identity))
        return ESTALE;
    return status;
}

static int check_name_fits(const struct place *folder, struct span name)
{
    if (!S_ISDIR(folder->status.st_mode))
        return ENOTDIR;
    if (name.length == 0 || span_is(name, ".") || span_is(name, "..") || span_has(name, '/') ||
        span_has(name, '\0'))
        return EINVAL;
    if (name.length > NINEP_MAX_NAME || strlen(folder->path) + 1 + name.length > NINEP_MAX_PATH)
        return ENAMETOOLONG;
    return 0;
}

static const char *last_name(const struct place *place)
{
    return strrchr(place->path, '/') + 1;
}

int place_of_child(const struct call *call, const struct place *folder, struct span name,
                   struct place *child)
{
    int status = check_name_fits(folder, name);
    if (status)
        return status;
    child->path = string_format("%s/%.*s", folder->path, (int)name.length, name.data);
    child->protection = pins_protect_name(&call->files->pins, identity_of(&folder->status), name);
    if (folder->protection >= PROTECTION_READ_ONLY)
        child->protection = protection_max(child->protection, folder->protection);
    if (folder->protection == PROTECTION_SEALED) {
        struct request request = place_request(call, child, call->action);
        return judge_refuse(call->files->broker, call->name, &request);
    }

    status = examine(call, descriptor_beneath(folder->fd, last_name(child), O_NOFOLLOW), child);
    if (status == 0 && child->status.st_dev != folder->status.st_dev && is_procfs(child->fd))
        child->protection = PROTECTION_SEALED;
    return status == ENOENT && child->fd < 0 ? 0 : status;
}

int place_descend(const struct call *call, struct place *place, struct span name)
{
    AUTO_PLACE struct place child = PLACE_EMPTY;
    int status = place_of_child(call, place, name, &child);
    if (status)
        return status;
    if (child.fd < 0)
        return ENOENT;
    place_release(place);
    *place = child;
    child = PLACE_EMPTY;
    return 0;
}

int entry_in_fid(const struct call *call, const struct fid *folder, struct span name,
                 struct entry *entry)
{
    int status = folder ? place_of_fid(call, folder, &entry->folder) : EBADF;
    return status ? status : place_of_child(call, &entry->folder, name, &entry->place);
}

int entry_of_fid(const struct call *call, const struct fid *fid, struct entry *entry)
{
    if (strcmp(fid->path, mount_path(call)) == 0)
        return EBUSY;
    struct span path = span_of_string(fid->path);
    entry->folder.path = span_to_string(path_parent(path));
    int status = resolve(call, &entry->folder);
    if (!status)
        status = place_of_child(call, &entry->folder, path_name(path), &entry->place);
    if (status)
        return status;
    if (entry->place.fd < 0)
        return ENOENT;
    entry->place.protection = protection_max(entry->place.protection, fid->protection);
    return identity_equal(identity_of(&entry->place.status), fid->identity) ? 0 : ESTALE;
}

const char *entry_name(const struct entry *entry)
{
    return last_name(&entry->place);
}

bool entry_is_unchanged(const struct entry *entry)
{
    struct stat status;
    if (entry->place.fd < 0)
        return true;
    if (fstatat(entry->folder.fd, entry_name(entry), &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    errno = ESTALE;
    return identity_equal(identity_of(&status), identity_of(&entry->place.status));
}

bool place_is_granted(const struct call *call, const struct place *place)
{
    for (size_t i = 0; i < call->files->folder_count; i++) {
        const struct folder *folder = &call->files->folders[i];
        if (!folder->granted.is_displaced &&
            identity_equal(folder->identity, identity_of(&place->status)))
            return true;
    }
    return false;
}

/* A path belongs to the deepest grant above it, and no other grant's mount may present it. */
static const struct capability *capability_for(const struct call *call, struct span path)
{
    const struct folder *own = call->mount->folder;
    for (size_t i = 0; i < call->files->folder_count; i++) {
        const struct granted_folder *granted = &call->files->folders[i].granted;
        struct span other = span_of_string(granted->guest_path);
        if (!granted->is_displaced && other.length > strlen(own->granted.guest_path) &&
            path_is_within(path, other))
            return NULL;
    }
    return call->mount->capability;
}

static enum file_kind kind_of(mode_t mode)
{
    if (S_ISDIR(mode))
        return FILE_KIND_FOLDER;
    if (S_ISLNK(mode))
        return FILE_KIND_SYMLINK;
    return S_ISREG(mode) ? FILE_KIND_REGULAR : FILE_KIND_OTHER;
}

struct request place_request(const struct call *call, const struct place *place, enum action action)
{
    enum protection forbidding = PROTECTION_PINNED;
    if (action == ACTION_FS_READ || action == ACTION_FS_LIST)
        forbidding = PROTECTION_SEALED;
    else if (action == ACTION_FS_WRITE)
        forbidding = PROTECTION_READ_ONLY;
    struct span path = span_of_string(place->path);
    if (call->mount->folder->granted.keeper)
        return call_request(call, action, path);
    return (struct request){
        .capability = capability_for(call, path),
        .action = action,
        .file.path = path,
        .file.kind = kind_of(place->status.st_mode),
        .file.links = place->status.st_nlink,
        .file.reserved = place->protection >= forbidding,
    };
}

struct request place_request_new(const struct call *call, const struct place *place, mode_t mode)
{
    struct request request = place_request(call, place, ACTION_FS_WRITE);
    request.file.kind = kind_of(mode);
    request.file.reserved = place->protection != PROTECTION_NONE;
    return request;
}
