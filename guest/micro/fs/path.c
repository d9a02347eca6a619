#include "guest/micro/fs/path.h"

#include "guest/micro/fs/fd.h"
#include "guest/micro/fs/fs.h"
#include "guest/micro/fs/handle.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/task.h"

#define MAX_SYMLINKS 40
#define DEFAULT_UMASK 022

struct fs_context *fs_context_new(void)
{
    return fs_context_copy(&(struct fs_context){.umask = DEFAULT_UMASK});
}

struct fs_context *fs_context_copy(const struct fs_context *context)
{
    struct fs_context *copy = heap_new(sizeof *copy);

    copy->references = 1;
    copy->umask = context->umask;
    copy->workdir = context->workdir ? entry_hold(context->workdir) : NULL;
    return copy;
}

struct fs_context *fs_context_hold(struct fs_context *context)
{
    context->references++;
    return context;
}

void fs_context_drop(struct fs_context *context)
{
    if (--context->references > 0)
        return;
    entry_drop(context->workdir);
    heap_free(context);
}

struct entry *context_workdir(const struct fs_context *context)
{
    return context->workdir ? context->workdir : root_entry;
}

void context_enter(struct fs_context *context, struct entry *folder)
{
    AUTO_ENTRY struct entry *old = context->workdir;
    context->workdir = entry_hold(folder);
}

unsigned path_flags_of(int at_flags)
{
    return (at_flags & AT_SYMLINK_NOFOLLOW ? 0 : PATH_FOLLOW) |
           (at_flags & AT_EMPTY_PATH ? PATH_EMPTY : 0);
}

void place_release(struct place *place)
{
    entry_drop(place->entry);
    entry_drop(place->folder);
    file_release(&place->file);
}

struct walk {
    struct place *place; /* its entry is where the walk stands */
    const char *rest;
    char *expansion; /* holds `rest` once a symlink has been followed */
    unsigned flags;
    int symlinks;
};

static void walk_release(struct walk *walk)
{
    heap_free(walk->expansion);
}

/* Takes over the reference. */
static void jump(struct place *place, struct entry *entry)
{
    entry_drop(place->entry);
    place->entry = entry;
    place->ending = ENDS_IN_NOTHING;
}

static const char *skip_slashes(const char *path)
{
    while (*path == '/')
        path++;
    return path;
}

static void begin_at(struct walk *walk, struct entry *folder, const char *path)
{
    jump(walk->place, entry_hold(*path == '/' ? root_entry : folder));
    walk->rest = path;
}

/* Finds the place's name in its folder. */
static int find_name(struct place *place, bool passing, bool reading)
{
    struct entry *folder = place->folder;
    const struct node_operations *operations = folder->node->operations;

    if (strcmp(place->name, ".") == 0) {
        place->ending = ENDS_IN_DOT;
        place->entry = entry_hold(folder);
        return 0;
    }
    if (strcmp(place->name, "..") == 0) {
        place->ending = ENDS_IN_DOTS;
        place->entry = entry_hold(folder->parent ? folder->parent : folder);
        return 0;
    }
    place->ending = ENDS_IN_NAME;
    if (folder->deleted)
        return -ENOENT;
    if (reading && operations->lookup_and_open) {
        int flags = place->read_flags | (place->trailing_slash ? O_DIRECTORY : 0);
        return operations->lookup_and_open(folder, place->name, flags, &place->entry, &place->file);
    }
    return operations->lookup(folder, place->name, passing, &place->entry);
}

static int follow_symlink(struct walk *walk)
{
    struct entry *link = walk->place->entry;
    const struct node_operations *operations = link->node->operations;

    if (++walk->symlinks > MAX_SYMLINKS)
        return -ELOOP;
    if (operations->follow) {
        struct entry *target;
        int error = operations->follow(link, &target);
        if (!error)
            jump(walk->place, target);
        return error;
    }

    /* Not on the stack, as walks nest: see merge_through. */
    size_t rest_size = strlen(walk->rest) + 1;
    AUTO_FREE char *old_expansion = walk->expansion;
    walk->expansion = heap_new(PATH_MAX + rest_size);
    long length = operations->read_link(link, walk->expansion);
    if (length <= 0)
        return length ? (int)length : -ENOENT;
    memcpy(walk->expansion + length, walk->rest, rest_size);
    begin_at(walk, walk->place->folder, walk->expansion);
    return 0;
}

/* Goes one component further. */
static int step(struct walk *walk)
{
    struct place *place = walk->place;
    const char *name = skip_slashes(walk->rest);

    if (!entry_is_folder(place->entry))
        return -ENOTDIR;
    walk->rest = strchrnul(name, '/');
    size_t length = (size_t)(walk->rest - name);
    if (length > NAME_MAX)
        return -ENAMETOOLONG;
    memcpy(place->name, name, length);
    place->name[length] = '\0';
    bool last = !*skip_slashes(walk->rest);
    place->trailing_slash = last && *walk->rest;

    entry_drop(place->folder);
    place->folder = place->entry;
    place->entry = NULL;
    int error = find_name(place, !last, last && (walk->flags & PATH_READ));
    if (error == -ENOENT && last && (walk->flags & PATH_NAME) && !place->folder->deleted)
        return 0;
    if (error)
        return error;

    bool follows = !last || (walk->flags & PATH_FOLLOW) ||
                   (place->trailing_slash && !(walk->flags & PATH_NAME));
    return follows && S_ISLNK(place->entry->node->mode) ? follow_symlink(walk) : 0;
}

static int walk_once(struct entry *start, const char *path, unsigned flags, struct place *place)
{
    AUTO(walk_release) struct walk walk = {.place = place, .flags = flags};

    begin_at(&walk, start, path);
    while (*skip_slashes(walk.rest)) {
        int error = step(&walk);
        if (error)
            return error;
    }
    if (place->trailing_slash && !(flags & PATH_NAME) && !entry_is_folder(place->entry))
        return -ENOTDIR;
    return 0;
}

int path_resolve_from(struct entry *start, const char *path, unsigned flags, struct place *place)
{
    int error = -ESTALE;

    for (int i = 0; i < STALE_TRIES && error == -ESTALE; i++)
        error = walk_once(start, path, flags, place);
    return error;
}

int path_of_file(struct file *file, struct place *place)
{
    if (!file)
        return -EBADF;
    place->file = file;
    jump(place, file_entry(file));
    return 0;
}

int path_resolve(int at, const char *path, unsigned flags, struct place *place)
{
    if (!*path && !(flags & PATH_EMPTY))
        return -ENOENT;
    if (*path == '/' || at == AT_FDCWD)
        return path_resolve_from(context_workdir(current->process->fs), path, flags, place);
    if (!*path)
        return path_of_file(fd_get_any(at), place);

    AUTO_FILE struct file *file = fd_get_any(at);
    if (!file)
        return -EBADF;
    struct handle *handle = handle_of(file);
    return handle ? path_resolve_from(handle->entry, path, flags, place) : -ENOTDIR;
}

int path_resolve_user(int at, user_address path, unsigned flags, struct place *place)
{
    char text[PATH_MAX];
    long length = user_read_string(text, path, sizeof text);

    return length < 0 ? (int)length : path_resolve(at, text, flags, place);
}

int place_create(struct place *place, struct creation creation, struct handle *handle)
{
    const struct node_operations *operations =
        place->entry ? NULL : place->folder->node->operations;

    if (!operations)
        return -EEXIST;
    if (!operations->create || (place->trailing_slash && !S_ISDIR(creation.mode)))
        return -ENOENT;
    if (!S_ISLNK(creation.mode))
        creation.mode &= ~current->process->fs->umask;
    return operations->create(place->folder, place->name, &creation, handle, &place->entry);
}
