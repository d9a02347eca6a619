#include "rvf/oci/change.h"

#include <limits.h>
#include <sys/sysmacros.h>

#include "rvf/erofs.h"
#include "rvf/user.h"

#define WHITEOUT ".wh."
#define OPAQUE ".wh..wh..opq"

/* What was deleted counts too: about a million entries. */
#define MAX_COST (512 * MIB)
#define ENTRY_COST 512
#define ATTRIBUTE_COST 512
#define SWEEP_COST 64           /* each whiteout may go through all of the tree again */
#define ENTRIES_MOVED_A_COST 32 /* and closes the gap in its folder */
#define MAX_ATTRIBUTE_WARNINGS 10
#define MAX_MAJOR 0xfff
#define MAX_MINOR 0xfffff

/* An entry's path. The root's name is empty. */
struct spot {
    struct buffer folder;
    char *name;
    bool is_hidden; /* it lies beneath a whiteout's name, as AUFS's bookkeeping does */
};

static void spot_release(struct spot *spot)
{
    buffer_release(&spot->folder);
    memory_release(&spot->name);
}

bool change_is_whiteout(const char *name)
{
    return span_starts_with(span_of_string(name), WHITEOUT);
}

static bool spot_parse(struct spot *spot, const char *path, struct error *error)
{
    if (strlen(path) >= PATH_MAX)
        return fail(error, ERROR_IO, "the path is longer than %d bytes", PATH_MAX - 1);
    struct span name = span_of_string("");
    for (struct reader rest = reader_of(span_of_string(path)); !reader_done(&rest);) {
        struct span part = reader_until(&rest, '/');
        if (span_is(part, "..") || part.length > NAME_MAX + strlen(WHITEOUT))
            return fail(error, ERROR_IO, "the path has '..' in it, or a name of more than %d bytes",
                        NAME_MAX);
        if (part.length == 0 || span_is(part, "."))
            continue;
        spot->is_hidden |= span_starts_with(name, WHITEOUT);
        buffer_put(&spot->folder, name);
        buffer_put_string(&spot->folder, "/");
        name = part;
    }
    spot->name = span_to_string(name);
    return true;
}

static bool spend(struct changes *changes, size_t cost, struct error *error)
{
    changes->cost += cost;
    return changes->cost <= MAX_COST || fail(error, ERROR_IO,
                                             "the layers have too many entries, attributes and "
                                             "whiteouts: the limit is about %zu together",
                                             MAX_COST / ENTRY_COST);
}

/* A whiteout never hides what its own layer makes, whichever of the two comes first. */
static bool survives_whiteout(struct tree_entry *entry, void *owner)
{
    struct changes *changes = owner;
    changes->cost += SWEEP_COST;
    tree_keep(entry->node, survives_whiteout, owner);
    return entry->layer == changes->layer || entry->node->entry_count > 0;
}

static bool white_out(struct changes *changes, struct spot *spot, struct error *error)
{
    const char *victim = &spot->name[strlen(WHITEOUT)];
    if (!tree_is_name(victim))
        return fail(error, ERROR_IO, "the whiteout names no file");
    struct tree *tree = changes->tree;
    struct tree_node *folder = tree_find(tree, tree->root, buffer_string(&spot->folder));
    if (!folder)
        return true;
    struct tree_entry *entry = tree_entry(folder, victim);
    if (strcmp(spot->name, OPAQUE) == 0)
        tree_keep(folder, survives_whiteout, changes);
    else if (entry && !survives_whiteout(entry, changes))
        tree_unlink(folder, entry);
    return spend(changes, folder->entry_count / ENTRIES_MOVED_A_COST, error);
}

/* The guest's own overlay would obey the first kind, and the second is the builder's label. */
static bool is_of_the_builder(const char *name)
{
    return span_starts_with(span_of_string(name), "trusted.overlay.") ||
           strcmp(name, "security.selinux") == 0;
}

static bool set_attributes(struct changes *changes, struct tree_node *node,
                           struct archive_entry *entry, struct error *error)
{
    tree_clear_attributes(node);
    libarchive.archive_entry_xattr_reset(entry);
    const char *name;
    const void *value;
    size_t length;
    while (libarchive.archive_entry_xattr_next(entry, &name, &value, &length) == ARCHIVE_OK) {
        if (!spend(changes, ATTRIBUTE_COST + strlen(name) + length, error))
            return false;
        if (is_of_the_builder(name))
            continue;
        if (erofs_knows_attribute(name))
            tree_set_attribute(node, name, span_of(value, length));
        else if (changes->dropped_attributes++ < MAX_ATTRIBUTE_WARNINGS)
            json_add_format(changes->warnings, NULL,
                            "left out the attribute %s of %s: Linux has none such", name,
                            libarchive.archive_entry_pathname(entry));
    }
    return true;
}

static bool set_status(struct changes *changes, struct tree_node *node, struct archive_entry *entry,
                       struct error *error)
{
    la_int64_t owner = libarchive.archive_entry_uid(entry);
    la_int64_t group = libarchive.archive_entry_gid(entry);
    if (owner < 0 || owner > USER_MAX_ID || group < 0 || group > USER_MAX_ID)
        return fail(error, ERROR_IO, "its owner or group is beyond Linux's range");
    node->owner = (uid_t)owner;
    node->group = (gid_t)group;
    if (!S_ISLNK(node->mode))
        node->mode = (node->mode & S_IFMT) | (libarchive.archive_entry_mode(entry) & ALLPERMS);
    node->modified = (struct timespec){libarchive.archive_entry_mtime(entry),
                                       libarchive.archive_entry_mtime_nsec(entry)};
    return set_attributes(changes, node, entry, error);
}

static bool make_node(struct changes *changes, struct archive_entry *entry, struct tree_node **node,
                      struct error *error)
{
    mode_t type = libarchive.archive_entry_mode(entry) & S_IFMT;
    if (S_ISLNK(type)) {
        const char *target = libarchive.archive_entry_symlink(entry);
        if (!target || !*target || strlen(target) >= PATH_MAX)
            return fail(error, ERROR_IO, "the symlink's target is empty or longer than %d bytes",
                        PATH_MAX - 1);
        *node = tree_new_symlink(changes->tree, target);
        return spend(changes, (*node)->content.capacity, error);
    }
    *node = tree_new_node(changes->tree, type);
    if (!S_ISCHR(type) && !S_ISBLK(type))
        return S_ISREG(type) || S_ISDIR(type) || S_ISFIFO(type) ||
               fail(error, ERROR_IO, "it is no kind of file");
    dev_t high = libarchive.archive_entry_rdevmajor(entry);
    dev_t low = libarchive.archive_entry_rdevminor(entry);
    if (high > MAX_MAJOR || low > MAX_MINOR)
        return fail(error, ERROR_IO, "its device number is beyond Linux's range");
    (*node)->device = makedev((unsigned)high, (unsigned)low);
    return true;
}

static bool find_linked(struct changes *changes, struct archive_entry *entry,
                        struct tree_node **node, struct error *error)
{
    const char *target = libarchive.archive_entry_hardlink(entry);
    AUTO(spot_release) struct spot spot = {0};
    if (!spot_parse(&spot, target, error))
        return fail_within(error, "its target");
    struct tree *tree = changes->tree;
    /* A builder that links equal files together may link an empty one to a whiteout. */
    if (change_is_whiteout(spot.name)) {
        *node = tree_new_node(tree, S_IFREG);
        return set_status(changes, *node, entry, error);
    }
    const struct tree_node *folder = tree_find(tree, tree->root, buffer_string(&spot.folder));
    *node = folder ? tree_child(folder, spot.name) : NULL;
    return (*node && !S_ISDIR((*node)->mode)) ||
           fail(error, ERROR_IO, "it is a hard link to %.200s, which is missing or a folder",
                target);
}

static bool is_shallow_enough(const struct tree *tree, const struct tree_node *folder)
{
    for (unsigned depth = 0; depth < TREE_MAX_DEPTH && folder != tree->root; depth++)
        folder = folder->parent;
    return folder == tree->root;
}

static struct tree_node *make_folder_for(struct changes *changes, struct spot *spot,
                                         struct error *error)
{
    struct tree *tree = changes->tree;
    size_t before = tree->node_count;
    struct tree_node *folder =
        tree_make_folders(tree, tree->root, buffer_string(&spot->folder), error);
    if (!folder) {
        error->kind = ERROR_IO;
        return NULL;
    }
    /* A symlink's target may go deep, making folders, and come up again. */
    bool is_shallow = is_shallow_enough(tree, folder);
    for (const struct tree_node *made = tree->newest; made->number >= before; made = made->older)
        is_shallow = is_shallow && is_shallow_enough(tree, made);
    if (!is_shallow) {
        error_set(error, ERROR_IO, "folders nest more than %d deep", TREE_MAX_DEPTH);
        return NULL;
    }
    return spend(changes, (tree->node_count - before + 1) * ENTRY_COST, error) ? folder : NULL;
}

static bool add(struct changes *changes, struct spot *spot, struct archive_entry *entry,
                struct tree_node **file, struct error *error)
{
    bool is_link = libarchive.archive_entry_hardlink(entry) != NULL;
    bool is_folder = !is_link && S_ISDIR(libarchive.archive_entry_mode(entry));
    if (!*spot->name && is_folder)
        return set_status(changes, changes->tree->root, entry, error);
    if (!tree_is_name(spot->name))
        return fail(error, ERROR_IO, "no file can have this name");
    struct tree_node *folder = make_folder_for(changes, spot, error);
    if (!folder)
        return false;

    /* Only a folder over a folder keeps what was there. */
    struct tree_node *node = tree_child(folder, spot->name);
    if (!is_folder || !node || !S_ISDIR(node->mode)) {
        if (!(is_link ? find_linked : make_node)(changes, entry, &node, error))
            return false;
        tree_link(folder, spot->name, node);
    }
    tree_entry(folder, spot->name)->layer = changes->layer;
    if (!is_link && S_ISREG(node->mode))
        *file = node;
    return is_link || set_status(changes, node, entry, error);
}

bool change_apply(struct changes *changes, struct archive_entry *entry, struct tree_node **file,
                  struct error *error)
{
    *file = NULL;
    AUTO(spot_release) struct spot spot = {0};
    if (!spot_parse(&spot, libarchive.archive_entry_pathname(entry), error))
        return false;
    if (spot.is_hidden)
        return true;
    /* The name alone makes a whiteout, whatever the entry's type. */
    return change_is_whiteout(spot.name) ? white_out(changes, &spot, error)
                                         : add(changes, &spot, entry, file, error);
}
