#include "broker/files/pins.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "policy/path.h"

#define MAX_SYMLINKS 40

struct pin {
    struct identity folder;
    struct buffer name; /* folded, since the filesystem may take other spellings for it */
    bool exists;
    struct identity object;
    enum protection protection;
};

/* Following a root's path as the kernel would, one name at a time. */
struct trail {
    struct buffer behind; /* holds no symbolic link; empty for "/" */
    struct identity folder;
    struct buffer ahead;
    unsigned symlinks;
};

static void trail_release(struct trail *trail)
{
    buffer_release(&trail->behind);
    buffer_release(&trail->ahead);
}

static bool trail_go_back(struct trail *trail, size_t length)
{
    struct stat status;
    buffer_truncate(&trail->behind, length);
    if (stat(length > 0 ? buffer_string(&trail->behind) : "/", &status) < 0)
        return false;
    trail->folder = identity_of(&status);
    return true;
}

static bool trail_start(struct trail *trail, const char *path)
{
    if (path[0] != '/') {
        AUTO_FREE char *here = getcwd(NULL, 0);
        if (!here)
            return false;
        buffer_put_format(&trail->ahead, "%s/", here);
    }
    buffer_put_string(&trail->ahead, path);
    return trail_go_back(trail, 0);
}

static bool trail_follow_symlink(struct trail *trail)
{
    char target[PATH_MAX];
    ssize_t length = readlink(buffer_string(&trail->behind), target, sizeof target);
    if (length <= 0)
        return false;
    if (++trail->symlinks > MAX_SYMLINKS) {
        errno = ELOOP;
        return false;
    }
    AUTO_BUFFER struct buffer rest = TAKE(trail->ahead);
    buffer_put(&trail->ahead, span_of(target, (size_t)length));
    buffer_put_u8(&trail->ahead, '/');
    buffer_put(&trail->ahead, buffer_span(&rest));
    return trail_go_back(trail,
                         target[0] == '/' ? 0 : path_parent(buffer_span(&trail->behind)).length);
}

/* Moves the next name from `ahead` to `behind`. */
static struct span trail_advance(struct trail *trail)
{
    struct reader ahead = reader_of(buffer_span(&trail->ahead));
    struct span name = reader_until(&ahead, '/');
    buffer_put_u8(&trail->behind, '/');
    buffer_put(&trail->behind, name);
    buffer_drop_front(&trail->ahead, trail->ahead.length - ahead.rest.length);
    return path_name(buffer_span(&trail->behind));
}

static struct pin *add_pin(struct pins *pins, struct identity folder, struct span name)
{
    pins->items = memory_resize(pins->items, pins->count + 1, sizeof *pins->items);
    struct pin *pin = &pins->items[pins->count++];
    *pin = (struct pin){.folder = folder, .protection = PROTECTION_PINNED};
    path_put_folded(&pin->name, name);
    return pin;
}

static bool pin_trail(struct pins *pins, struct trail *trail, enum protection protection)
{
    while (trail->ahead.length > 0) {
        struct span folder = buffer_span(&trail->behind);
        size_t above = folder.length > 0 ? path_parent(folder).length : 0;
        struct span name = trail_advance(trail);
        if (name.length == 0 || span_is(name, ".") || span_is(name, "..")) {
            if (!trail_go_back(trail, span_is(name, "..") ? above : folder.length))
                return false;
            continue;
        }
        struct pin *pin = add_pin(pins, trail->folder, name);
        struct stat status;
        if (lstat(buffer_string(&trail->behind), &status) < 0) {
            pin->protection = protection;
            return errno == ENOENT || errno == ENOTDIR;
        }
        pin->exists = true;
        pin->object = trail->folder = identity_of(&status);
        if (S_ISLNK(status.st_mode) && !trail_follow_symlink(trail))
            return false;
    }
    /* The trail may have ended with "..", so the root is not always the last one pinned. */
    for (size_t i = 0; i < pins->count; i++) {
        struct pin *pin = &pins->items[i];
        if (pin->exists && identity_equal(pin->object, trail->folder))
            pin->protection = protection_max(pin->protection, protection);
    }
    return true;
}

bool pins_add_root(struct pins *pins, const struct trust_root *root, struct error *error)
{
    AUTO(trail_release) struct trail trail = {0};
    if (!trail_start(&trail, root->path) ||
        !pin_trail(pins, &trail, root->readable ? PROTECTION_READ_ONLY : PROTECTION_SEALED))
        return fail_errno(error, "cannot keep %s out of the granted folders' reach", root->path);
    return true;
}

static bool is_same_pin(const struct pin *a, const struct pin *b)
{
    return identity_equal(a->folder, b->folder) && identity_equal(a->object, b->object) &&
           a->exists == b->exists && span_equal(buffer_span(&a->name), buffer_span(&b->name));
}

void pins_compact(struct pins *pins)
{
    size_t kept = 0;
    for (size_t i = 0; i < pins->count; i++) {
        struct pin pin = pins->items[i];
        struct pin *twin = pins->items;
        while (twin < &pins->items[kept] && !is_same_pin(twin, &pin))
            twin++;
        if (twin == &pins->items[kept]) {
            pins->items[kept++] = pin;
        } else {
            twin->protection = protection_max(twin->protection, pin.protection);
            buffer_release(&pin.name);
        }
    }
    pins->count = kept;
}

void pins_release(struct pins *pins)
{
    for (size_t i = 0; i < pins->count; i++)
        buffer_release(&pins->items[i].name);
    free(pins->items);
    *pins = (struct pins){0};
}

enum protection pins_protect_object(const struct pins *pins, struct identity object)
{
    enum protection protection = PROTECTION_NONE;
    for (size_t i = 0; i < pins->count; i++) {
        if (pins->items[i].exists && identity_equal(pins->items[i].object, object))
            protection = protection_max(protection, pins->items[i].protection);
    }
    return protection;
}

enum protection pins_protect_name(const struct pins *pins, struct identity folder, struct span name)
{
    enum protection protection = PROTECTION_NONE;
    AUTO_BUFFER struct buffer folded = {0};
    for (size_t i = 0; i < pins->count; i++) {
        const struct pin *pin = &pins->items[i];
        if (!identity_equal(pin->folder, folder))
            continue;
        if (!folded.data)
            path_put_folded(&folded, name);
        if (span_equal(buffer_span(&pin->name), buffer_span(&folded)))
            protection = protection_max(protection, pin->protection);
    }
    return protection;
}

bool pins_lie_in(const struct pins *pins, struct identity folder)
{
    for (size_t i = 0; i < pins->count; i++) {
        if (identity_equal(pins->items[i].folder, folder))
            return true;
    }
    return false;
}

bool is_procfs(int fd)
{
    struct statfs filesystem;
    return fstatfs(fd, &filesystem) < 0 || filesystem.f_type == PROC_SUPER_MAGIC;
}

static bool holds(int folder, const char *name)
{
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool is_evidence_folder(int folder)
{
    return holds(folder, WITNESS_RECEIPTS_FILE) &&
           (holds(folder, WITNESS_REPORT_FILE) || holds(folder, WITNESS_CHECKPOINT_FILE));
}

bool pins_check_grant(const struct pins *pins, const struct granted_folder *folder,
                      struct error *error)
{
    enum protection exposed = folder->writable ? PROTECTION_READ_ONLY : PROTECTION_SEALED;
    AUTO_BUFFER struct buffer upward = {0};
    struct identity below = {0};
    bool is_exposed = is_procfs(folder->fd);
    for (buffer_put_string(&upward, "."); !is_exposed; buffer_put_string(&upward, "/..")) {
        AUTO_FD int above = openat(folder->fd, buffer_string(&upward), O_PATH | O_CLOEXEC);
        struct stat status;
        if (above < 0 || fstat(above, &status) < 0)
            return fail_errno(error, "cannot tell where the folder granted as %s lies",
                              folder->guest_path);
        if (identity_equal(identity_of(&status), below))
            return true;
        below = identity_of(&status);
        is_exposed = pins_protect_object(pins, below) >= exposed ||
                     (folder->writable && is_evidence_folder(above));
    }
    return fail(error, ERROR_CONFIG,
                "the folder granted as %s lies within rvm's own state, a run's evidence or /proc; "
                "grant another folder",
                folder->guest_path);
}
