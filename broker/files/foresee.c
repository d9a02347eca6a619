#include "broker/files/foresee.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "broker/files/place.h"
#include "policy/path.h"

#define MAX_SYMLINKS 40

/* A path being resolved one name at a time, as the guest's kernel does it. */
struct walk {
    struct mount mount; /* its folder is the one that `behind` lies in, or NULL */
    struct call call;
    struct buffer behind; /* holds no symbolic link; empty for "/" */
    struct buffer ahead;
    struct place place; /* of `behind`, if that lies in a granted folder */
    unsigned symlinks;
};

static void walk_release(struct walk *walk)
{
    buffer_release(&walk->behind);
    buffer_release(&walk->ahead);
    place_release(&walk->place);
}

/* Starts again from the root, with `first` before all that is still ahead. */
static void restart(struct walk *walk, struct span folder, const char *first)
{
    AUTO_BUFFER struct buffer rest = TAKE(walk->ahead);
    buffer_put(&walk->ahead, folder);
    buffer_put_format(&walk->ahead, "/%s/%s", first, buffer_string(&rest));
    buffer_truncate(&walk->behind, 0);
    walk->mount.folder = NULL;
}

static int enter_if_granted(struct walk *walk)
{
    const struct files *files = walk->call.files;
    for (size_t i = 0; i < files->folder_count; i++) {
        if (span_is(buffer_span(&walk->behind), files->folders[i].granted.guest_path)) {
            walk->mount.folder = &files->folders[i];
            walk->mount.capability = files->folders[i].capability;
            place_release(&walk->place);
            walk->place = PLACE_EMPTY;
            return place_of_root(&walk->call, &walk->place);
        }
    }
    return 0;
}

static int descend(struct walk *walk, struct span name)
{
    buffer_put_u8(&walk->behind, '/');
    buffer_put(&walk->behind, name);
    if (!walk->mount.folder)
        return enter_if_granted(walk);
    AUTO_PLACE struct place folder = walk->place;
    walk->place = PLACE_EMPTY;
    if (folder.fd >= 0 && folder.protection != PROTECTION_SEALED)
        return place_of_child(&walk->call, &folder, name, &walk->place);
    /* Nothing is looked up beneath a folder that is sealed, or that is yet to be made. */
    walk->place.path = string_copy(buffer_string(&walk->behind));
    if (folder.protection >= PROTECTION_READ_ONLY)
        walk->place.protection = folder.protection;
    return 0;
}

static int follow_symlink(struct walk *walk)
{
    char target[PATH_MAX] = "";
    if (++walk->symlinks > MAX_SYMLINKS)
        return ELOOP;
    if (readlinkat(walk->place.fd, "", target, sizeof target - 1) < 0)
        return errno;
    struct span folder = path_parent(buffer_span(&walk->behind));
    restart(walk, span_of(folder.data, target[0] == '/' ? 0 : folder.length), target);
    return 0;
}

static bool has_names_ahead(struct walk *walk)
{
    return strspn(buffer_string(&walk->ahead), "/") < walk->ahead.length;
}

static int take_step(struct walk *walk)
{
    AUTO_BUFFER struct buffer whole = TAKE(walk->ahead);
    struct reader rest = reader_of(buffer_span(&whole));
    struct span name = reader_until(&rest, '/');
    buffer_put(&walk->ahead, rest.rest);
    if (span_is(name, "..") && walk->behind.length > 0)
        restart(walk, path_parent(buffer_span(&walk->behind)), "");
    if (name.length == 0 || span_is(name, ".") || span_is(name, ".."))
        return 0;

    int status = descend(walk, name);
    bool is_link = status == 0 && walk->mount.folder && S_ISLNK(walk->place.status.st_mode) &&
                   walk->place.protection != PROTECTION_SEALED;
    /* A delete removes the link itself. */
    bool follows = walk->call.action != ACTION_FS_DELETE || has_names_ahead(walk);
    return is_link && follows ? follow_symlink(walk) : status;
}

/* What is not there yet is taken for a file, unless it is listed or its path ends in a slash. */
static struct request request_for(struct walk *walk, const char *typed)
{
    enum action action = walk->call.action;
    bool names_folder = action == ACTION_FS_LIST || typed[strlen(typed) - 1] == '/';
    if (!walk->mount.folder)
        return (struct request){.action = action,
                                .file.kind = names_folder ? FILE_KIND_FOLDER : FILE_KIND_REGULAR};
    if (walk->place.fd >= 0)
        return place_request(&walk->call, &walk->place, action);
    if (names_folder && action == ACTION_FS_WRITE)
        return place_request_new(&walk->call, &walk->place, S_IFDIR);
    walk->place.status.st_mode = names_folder ? S_IFDIR : S_IFREG;
    return place_request(&walk->call, &walk->place, action);
}

bool files_foresee(struct files *files, const char *typed, struct request *request,
                   struct buffer *resolved, struct error *error)
{
    AUTO(walk_release) struct walk walk = {.mount.files = files, .place = PLACE_EMPTY};
    walk.call = (struct call){.files = files, .mount = &walk.mount, .action = request->action};
    buffer_put_string(&walk.ahead, typed);
    while (has_names_ahead(&walk)) {
        errno = take_step(&walk);
        if (errno)
            return fail_errno(error, "the guest could not look up %s", typed);
    }
    buffer_put_string(resolved, walk.behind.length ? buffer_string(&walk.behind) : "/");
    *request = request_for(&walk, typed);
    request->file.path = buffer_span(resolved);
    return true;
}
