#include "rvf/tree.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define FOLDER_MODE (S_IFDIR | 0755)

void tree_clear_attributes(struct tree_node *node)
{
    for (size_t i = 0; i < node->attribute_count; i++) {
        free(node->attributes[i].name);
        buffer_release(&node->attributes[i].value);
    }
    free(TAKE(node->attributes));
    node->attribute_count = 0;
}

static void node_free(struct tree_node *node)
{
    for (size_t i = 0; i < node->entry_count; i++)
        free(node->entries[i].name);
    free(node->entries);
    tree_clear_attributes(node);
    buffer_release(&node->content);
    free(node->on_disk);
    free(node);
}

void tree_release(struct tree *tree)
{
    for (struct tree_node *node = tree->newest, *older; node; node = older) {
        older = node->older;
        node_free(node);
    }
    *tree = (struct tree){0};
}

void tree_start(struct tree *tree)
{
    tree->root = tree_new_node(tree, FOLDER_MODE);
    tree->root->parent = tree->root;
}

struct tree_node *tree_new_node(struct tree *tree, mode_t mode)
{
    struct tree_node *node = memory_new(1, sizeof *node);
    *node = (struct tree_node){.mode = mode,
                               .modified.tv_sec = TREE_TIME,
                               .defers_order = tree->defers_order,
                               .number = tree->node_count++,
                               .older = tree->newest};
    tree->newest = node;
    return node;
}

struct tree_node *tree_new_symlink(struct tree *tree, const char *target)
{
    struct tree_node *node = tree_new_node(tree, S_IFLNK | ACCESSPERMS);
    buffer_put_string(&node->content, target);
    return node;
}

uint64_t tree_size(const struct tree_node *node)
{
    return node->on_disk ? node->on_disk->size : node->content.length;
}

bool tree_pour(const struct tree_node *node, struct sink sink, struct error *error)
{
    return node->on_disk ? host_file_pour(node->on_disk, sink, error)
                         : sink_put(sink, buffer_span(&node->content), error);
}

void tree_set_attribute(struct tree_node *node, const char *name, struct span value)
{
    size_t at = 0;
    while (at < node->attribute_count && strcmp(node->attributes[at].name, name) < 0)
        at++;
    if (at == node->attribute_count || strcmp(node->attributes[at].name, name) != 0) {
        size_t size = sizeof *node->attributes;
        node->attributes = memory_grow(node->attributes, node->attribute_count, size);
        memmove(&node->attributes[at + 1], &node->attributes[at],
                (node->attribute_count++ - at) * size);
        node->attributes[at] = (struct tree_attribute){.name = string_copy(name)};
    }
    buffer_release(&node->attributes[at].value);
    buffer_put(&node->attributes[at].value, value);
}

/* True if `name` is at `*place`; if not, that is where it belongs among these entries. */
static bool search_between(const struct tree_entry *entries, size_t low, size_t end,
                           const char *name, size_t *place)
{
    for (size_t high = end; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(entries[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *place = low;
    return low < end && strcmp(entries[low].name, name) == 0;
}

static bool search(const struct tree_node *folder, const char *name, size_t *place)
{
    size_t early = folder->entry_count - folder->late_count;
    return search_between(folder->entries, 0, early, name, place) ||
           (folder->defers_order &&
            search_between(folder->entries, early, folder->entry_count, name, place));
}

/* From the last to the first, so that each early entry moves only once. */
static void merge_late_entries(struct tree_node *folder)
{
    size_t count = TAKE(folder->late_count);
    if (count == 0)
        return;
    struct tree_entry *entries = folder->entries;
    size_t end = folder->entry_count - count;
    AUTO_FREE struct tree_entry *late = memory_new(count, sizeof *late);
    memcpy(late, &entries[end], count * sizeof *late);
    for (size_t place; count > 0; count--, end = place) {
        search_between(entries, 0, end, late[count - 1].name, &place);
        memmove(&entries[place + count], &entries[place], (end - place) * sizeof *late);
        entries[place + count - 1] = late[count - 1];
    }
}

static void set_deferring(struct tree *tree, bool defers)
{
    tree->defers_order = defers;
    for (struct tree_node *node = tree->newest; node; node = node->older) {
        merge_late_entries(node);
        node->defers_order = defers;
    }
}

void tree_defer_order(struct tree *tree)
{
    set_deferring(tree, true);
}

void tree_restore_order(struct tree *tree)
{
    set_deferring(tree, false);
}

struct tree_entry *tree_entry(const struct tree_node *folder, const char *name)
{
    size_t place;
    return search(folder, name, &place) ? &folder->entries[place] : NULL;
}

struct tree_node *tree_child(const struct tree_node *folder, const char *name)
{
    const struct tree_entry *entry = tree_entry(folder, name);
    return entry ? entry->node : NULL;
}

bool tree_is_name(const char *name)
{
    return *name && strlen(name) <= NAME_MAX && !strchr(name, '/') && strcmp(name, ".") != 0 &&
           strcmp(name, "..") != 0;
}

void tree_link(struct tree_node *folder, const char *name, struct tree_node *node)
{
    INVARIANT(S_ISDIR(folder->mode) && tree_is_name(name) && !node->parent);
    /* At about the square root, inserting among the late entries costs as much as merging them. */
    if (folder->late_count * folder->late_count > 4 * folder->entry_count)
        merge_late_entries(folder);
    size_t place;
    if (!search(folder, name, &place)) {
        folder->late_count += folder->defers_order;
        size_t size = sizeof *folder->entries;
        folder->entries = memory_grow(folder->entries, folder->entry_count, size);
        memmove(&folder->entries[place + 1], &folder->entries[place],
                (folder->entry_count++ - place) * size);
        folder->entries[place] = (struct tree_entry){.name = string_copy(name)};
    }
    folder->entries[place].node = node;
    if (S_ISDIR(node->mode))
        node->parent = folder;
}

void tree_unlink(struct tree_node *folder, struct tree_entry *entry)
{
    free(entry->name);
    size_t later = --folder->entry_count - (size_t)(entry - folder->entries);
    folder->late_count -= later < folder->late_count;
    memmove(entry, &entry[1], later * sizeof *entry);
}

void tree_keep(struct tree_node *folder, bool (*keeps)(struct tree_entry *entry, void *owner),
               void *owner)
{
    merge_late_entries(folder);
    size_t kept = 0;
    for (size_t i = 0; i < folder->entry_count; i++) {
        if (keeps(&folder->entries[i], owner))
            folder->entries[kept++] = folder->entries[i];
        else
            free(folder->entries[i].name);
    }
    folder->entry_count = kept;
}

struct walk {
    struct tree *tree;
    bool makes_folders;
    unsigned symlinks;
};

static struct tree_node *step(struct walk *walk, struct tree_node *folder, const char *name)
{
    if (!S_ISDIR(folder->mode))
        return NULL;
    if (!*name || strcmp(name, ".") == 0)
        return folder;
    if (strcmp(name, "..") == 0)
        return folder->parent;
    if (walk->makes_folders && tree_is_name(name) && !tree_child(folder, name))
        tree_link(folder, name, tree_new_node(walk->tree, FOLDER_MODE));
    return tree_child(folder, name);
}

static struct tree_node *resolve(struct walk *walk, struct tree_node *folder, struct span path)
{
    struct tree_node *at = span_starts_with(path, "/") ? walk->tree->root : folder;
    for (struct reader rest = reader_of(path); at && !reader_done(&rest);) {
        AUTO_FREE char *name = span_to_string(reader_until(&rest, '/'));
        walk->tree->steps++;
        struct tree_node *next = name ? step(walk, at, name) : NULL;
        if (next && S_ISLNK(next->mode)) {
            if (++walk->symlinks > TREE_MAX_SYMLINKS)
                return NULL;
            next = resolve(walk, at, buffer_span(&next->content));
        }
        at = next;
    }
    return at;
}

struct tree_node *tree_find(struct tree *tree, struct tree_node *folder, const char *path)
{
    return resolve(&(struct walk){.tree = tree}, folder, span_of_string(path));
}

struct tree_node *tree_make_folders(struct tree *tree, struct tree_node *folder, const char *path,
                                    struct error *error)
{
    struct walk walk = {.tree = tree, .makes_folders = true};
    struct tree_node *found = resolve(&walk, folder, span_of_string(path));
    if (found && S_ISDIR(found->mode))
        return found;
    error_set(error, ERROR_USAGE,
              "%s cannot be a folder of the root: a file, a loop of symlinks or an overlong name "
              "is in the way",
              path);
    return NULL;
}

bool tree_place(struct tree *tree, const char *path, struct tree_node *node, struct error *error)
{
    INVARIANT(*path == '/');
    AUTO_FREE char *parent = string_copy(path);
    char *slash = strrchr(parent, '/');
    const char *name = &slash[1];
    *slash = '\0';
    struct tree_node *folder = tree_make_folders(tree, tree->root, parent, error);
    if (!folder)
        return false;
    const struct tree_node *old = tree_child(folder, name);
    if (!tree_is_name(name) || (old && S_ISDIR(old->mode)))
        return fail(error, ERROR_USAGE,
                    "%s cannot be a file of the root: it is a folder, or its name is too long",
                    path);
    tree_link(folder, name, node);
    return true;
}
