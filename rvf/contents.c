#include "rvf/contents.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>

#include "guest/micro/fs/erofs.h"
#include "rvf/erofs.h"

#define MAX_ENTRIES (2 * 1024 * 1024)
#define MAX_DEPTH (2 * TREE_MAX_DEPTH)
#define MAX_ATTRIBUTES 256
#define MAX_LISTING (256 * MIB)
#define ATTRIBUTE_LISTING 400 /* a name and a digest, at most */
#define PAYLOAD_MODE (S_IFREG | 0755)

struct known_inode {
    uint64_t id;
    struct tree_node *node;
};

struct reading {
    struct contents *contents;
    const struct image *image;
    struct erofs layer;
    void *known;      /* a search tree of the inodes that have been read */
    uint64_t unspent; /* of the layer's size: honest inodes share no byte */
    size_t entries;
};

void contents_release(struct contents *contents)
{
    tree_release(&contents->tree);
    free(contents->files);
    *contents = (struct contents){0};
}

static void note_file(struct contents *contents, const struct tree_node *node,
                      struct contents_file file)
{
    while (contents->file_count <= node->number) {
        contents->files = memory_grow(contents->files, contents->file_count, sizeof file);
        contents->files[contents->file_count++] = (struct contents_file){0};
    }
    contents->files[node->number] = file;
}

const struct contents_file *contents_file(const struct contents *contents,
                                          const struct tree_node *node)
{
    INVARIANT(S_ISREG(node->mode) && node->number < contents->file_count);
    return &contents->files[node->number];
}

struct span contents_bytes(const struct contents *contents, const struct tree_node *node,
                           struct buffer *room)
{
    const struct contents_file *file = contents_file(contents, node);
    if (file->tail.length == 0)
        return file->bytes;
    buffer_put(room, file->bytes);
    buffer_put(room, file->tail);
    return buffer_span(room);
}

static struct contents_file locate(const struct reading *reading, const struct extent *extent)
{
    size_t rest = extent->length % EROFS_BLOCK;
    size_t whole = extent->length - rest;
    if (whole == 0)
        return (struct contents_file){reading->image, span_of(extent->tail, rest), {0}};
    if (rest == 0 || extent->tail == &extent->pages[whole])
        return (struct contents_file){reading->image, span_of(extent->pages, extent->length), {0}};
    return (struct contents_file){reading->image, span_of(extent->pages, whole),
                                  span_of(extent->tail, rest)};
}

static bool malformed(struct error *error, const char *sign)
{
    return fail(error, ERROR_INVALID_RVF, "its root layer is malformed: %s", sign);
}

static bool read_inode(struct reading *reading, uint64_t id, struct erofs_inode *inode,
                       struct error *error)
{
    int failure = erofs_read_inode(&reading->layer, id, inode);
    if (failure)
        return malformed(error, failure == -EOPNOTSUPP ? "a file is compressed or in chunks"
                                                       : "an inode is damaged");
    if (inode->content.length > reading->unspent)
        return malformed(error, "its files are larger than it is");
    reading->unspent -= inode->content.length;
    return true;
}

static int by_id(const void *left, const void *right)
{
    const struct known_inode *a = left;
    const struct known_inode *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

/* Its `node` is NULL until the caller has read the inode. */
static struct known_inode *meet(struct reading *reading, uint64_t id)
{
    AUTO_FREE struct known_inode *fresh = memory_new(1, sizeof *fresh);
    fresh->id = id;
    struct known_inode **kept = tsearch(fresh, &reading->known, by_id);
    INVARIANT(kept);
    return *kept == fresh ? TAKE(fresh) : *kept;
}

static struct tree_node *new_node(struct reading *reading, const struct erofs_inode *inode)
{
    struct tree_node *node = tree_new_node(&reading->contents->tree, inode->mode);
    struct contents_file file = locate(reading, &inode->content);
    node->owner = inode->owner;
    node->group = inode->group;
    node->device = inode->special_device;
    if (S_ISREG(inode->mode))
        note_file(reading->contents, node, file);
    if (S_ISLNK(inode->mode))
        buffer_put(&node->content, file.bytes);
    return node;
}

static bool read_attributes(struct tree_node *node, struct erofs_attributes rest,
                            struct reading *reading, struct error *error)
{
    if (rest.length > reading->unspent)
        return malformed(error, "its attributes are larger than it is");
    reading->unspent -= rest.length;
    struct erofs_attribute attribute;
    while (erofs_next_attribute(&rest, &attribute) == 0) {
        tree_set_attribute(node, attribute.name, span_of(attribute.value, attribute.length));
        if (node->attribute_count > MAX_ATTRIBUTES)
            return fail(error, ERROR_INVALID_RVF, "a file has more than %d extended attributes",
                        MAX_ATTRIBUTES);
    }
    return true;
}

static bool read_folder(struct reading *reading, const struct extent *listing,
                        struct tree_node *folder, unsigned depth, struct error *error);

static bool read_entry(struct reading *reading, const struct erofs_name *name,
                       struct tree_node *folder, unsigned depth, struct error *error)
{
    struct known_inode *known = meet(reading, name->id);
    if (known->node && S_ISDIR(known->node->mode))
        return malformed(error, "a folder is in two places");
    if (known->node) {
        tree_link(folder, name->text, known->node);
        return true;
    }
    struct erofs_inode inode;
    if (!read_inode(reading, name->id, &inode, error))
        return false;
    known->node = tree_child(folder, name->text);
    if (!known->node || !S_ISDIR(known->node->mode) || !S_ISDIR(inode.mode)) {
        known->node = new_node(reading, &inode);
        tree_link(folder, name->text, known->node);
    }
    return read_attributes(known->node, inode.attributes, reading, error) &&
           (!S_ISDIR(inode.mode) ||
            read_folder(reading, &inode.content, known->node, depth + 1, error));
}

/* A guest finds a name by halving, so in a listing out of order it would not see what we see. */
static bool read_folder(struct reading *reading, const struct extent *listing,
                        struct tree_node *folder, unsigned depth, struct error *error)
{
    if (depth > MAX_DEPTH)
        return fail(error, ERROR_INVALID_RVF, "its folders nest more than %d deep", MAX_DEPTH);
    struct erofs_cursor cursor = {0};
    struct erofs_name name;
    int status;
    for (struct erofs_name last = {0}; (status = erofs_next(listing, &cursor, &name)) == 0;
         last = name) {
        if (strcmp(last.text, name.text) >= 0)
            return malformed(error, "a folder's names are out of order");
        if (++reading->entries > MAX_ENTRIES)
            return fail(error, ERROR_INVALID_RVF, "its root layer has more than %d entries",
                        MAX_ENTRIES);
        if (tree_is_name(name.text) && !read_entry(reading, &name, folder, depth, error))
            return false;
    }
    return status == -ENOENT || malformed(error, "a folder is damaged");
}

static void reading_release(struct reading *reading)
{
    tdestroy(reading->known, free);
}

static bool add_layer(struct contents *contents, const struct image *image, struct span layer,
                      struct error *error)
{
    AUTO(reading_release)
    struct reading reading = {.contents = contents, .image = image, .unspent = layer.length};
    struct erofs_inode root;
    if (erofs_open(&reading.layer, layer.data, layer.length) != 0)
        return malformed(error, "it is not uncompressed EROFS with blocks of 4096 bytes");
    if (!read_inode(&reading, reading.layer.root, &root, error))
        return false;
    if (!S_ISDIR(root.mode))
        return malformed(error, "its root is no folder");
    meet(&reading, reading.layer.root)->node = contents->tree.root;
    return read_folder(&reading, &root.content, contents->tree.root, 0, error);
}

/* Through symlinks, a short name could make any number of folders. */
static bool passes_symlink(const struct tree *tree, const char *path)
{
    const struct tree_node *at = tree->root;
    for (struct reader rest = reader_of(span_of_string(&path[1])); at && !reader_done(&rest);) {
        AUTO_FREE char *name = span_to_string(reader_until(&rest, '/'));
        if (S_ISLNK(at->mode))
            return true;
        at = tree_child(at, name);
    }
    return false;
}

static bool add_payload(struct contents *contents, const struct container *container,
                        const struct payload *payload, struct error *error)
{
    AUTO_FREE char *path = string_format(CONTENTS_PAYLOAD_FOLDER "/%s", payload->source);
    struct tree_node *node = tree_new_node(&contents->tree, PAYLOAD_MODE);
    note_file(contents, node,
              (struct contents_file){&container->image, container_bytes(container, payload), {0}});
    return (!passes_symlink(&contents->tree, path) &&
            tree_place(&contents->tree, path, node, error)) ||
           fail(error, ERROR_MANIFEST, "another file is in the way of %s", path);
}

/* Our callers recurse, and spell every path: a small layer must not make that endless. */
static bool check_listing(const struct tree_node *folder, unsigned depth, size_t path_length,
                          uint64_t *total, struct error *error)
{
    if (depth > MAX_DEPTH)
        return fail(error, ERROR_INVALID_RVF, "its folders nest more than %d deep", MAX_DEPTH);
    for (size_t i = 0; i < folder->entry_count; i++) {
        const struct tree_node *node = folder->entries[i].node;
        size_t length = path_length + 1 + strlen(folder->entries[i].name);
        *total += length + node->content.length + node->attribute_count * ATTRIBUTE_LISTING;
        if (*total > MAX_LISTING)
            return fail(error, ERROR_INVALID_RVF, "a list of its files would pass %zu MiB",
                        MAX_LISTING / MIB);
        if (S_ISDIR(node->mode) && !check_listing(node, depth + 1, length, total, error))
            return false;
    }
    return true;
}

bool contents_add(struct contents *contents, const struct container *container, struct error *error)
{
    const struct manifest *manifest = &container->manifest;
    const struct payload *root = manifest_payload(manifest, PAYLOAD_ROOT);
    if (!contents->tree.root)
        tree_start(&contents->tree);
    tree_defer_order(&contents->tree);
    bool added =
        !root || add_layer(contents, &container->image, container_bytes(container, root), error);
    for (size_t i = 0; added && i < manifest->payload_count; i++) {
        if (manifest->payloads[i].role == PAYLOAD_FILE)
            added = add_payload(contents, container, &manifest->payloads[i], error);
    }
    tree_restore_order(&contents->tree);
    uint64_t total = 0;
    return (added && check_listing(contents->tree.root, 0, 0, &total, error)) ||
           fail_within(error, "%s", container->path);
}

struct digest contents_digest(const struct contents *contents, const struct tree_node *node)
{
    const struct contents_file *file = contents_file(contents, node);
    struct hasher hasher;
    struct error never;
    hasher_start(&hasher);
    INVARIANT(image_pour(file->image, file->bytes, hasher_sink(&hasher), &never));
    hasher_add(&hasher, file->tail);
    return hasher_digest(&hasher);
}
