#include "rvf/oci/merge.h"

#include <stdlib.h>

#include "rvf/oci/change.h"
#include "rvf/oci/layer.h"

/* A regular file that has data. */
struct file {
    struct tree_node *node;
    uint64_t size;
    size_t layer;
    size_t position; /* among the layer's entries */
};

struct merge {
    struct gatherer *gatherer;
    struct changes changes;
    struct file *files; /* in the order of their entries */
    size_t file_count;

    size_t layer; /* where the reading stands */
    size_t position;
    size_t next_file;
};

static void merge_release(struct merge *merge)
{
    free(merge->files);
}

static bool apply(void *owner, struct archive *tar, struct archive_entry *entry,
                  struct error *error)
{
    (void)tar;
    struct merge *merge = owner;
    struct file file = {.size = (uint64_t)libarchive.archive_entry_size(entry),
                        .layer = merge->layer,
                        .position = merge->position++};
    if (!change_apply(&merge->changes, entry, &file.node, error))
        return false;
    if (file.node && file.size > 0) {
        merge->files = memory_grow(merge->files, merge->file_count, sizeof *merge->files);
        merge->files[merge->file_count++] = file;
    }
    return true;
}

static bool read_names(struct merge *merge, const struct oci_image *image, struct error *error)
{
    tree_defer_order(merge->changes.tree);
    for (merge->layer = 0; merge->layer < image->layer_count; merge->layer++) {
        merge->changes.layer++;
        merge->position = 0;
        if (!layer_read(image, merge->layer, apply, merge, error))
            return false;
    }
    tree_restore_order(merge->changes.tree);
    return true;
}

static void mark_reached(const struct tree_node *node, bool *reached)
{
    reached[node->number] = true;
    for (size_t i = 0; i < node->entry_count; i++)
        mark_reached(node->entries[i].node, reached);
}

static bool forget_deleted(struct merge *merge, struct error *error)
{
    const struct tree *tree = &merge->gatherer->tree;
    AUTO_FREE bool *reached = memory_new(tree->node_count, sizeof *reached);
    mark_reached(tree->root, reached);
    size_t kept = 0;
    for (size_t i = 0; i < merge->file_count; i++) {
        if (!reached[merge->files[i].node->number])
            continue;
        if (!gather_make_room(merge->gatherer, merge->files[i].size, "this image", error))
            return false;
        merge->files[kept++] = merge->files[i];
    }
    merge->file_count = kept;
    return true;
}

static bool fill(void *owner, struct archive *tar, struct archive_entry *entry, struct error *error)
{
    (void)entry;
    struct merge *merge = owner;
    size_t position = merge->position++;
    const struct file *file = &merge->files[merge->next_file];
    if (merge->next_file == merge->file_count || file->layer != merge->layer ||
        file->position != position)
        return true;
    merge->next_file++;
    /* Zeroed, for the hole that may end a sparse file. */
    struct buffer *content = &file->node->content;
    *content = (struct buffer){memory_new(file->size, 1), file->size, file->size};
    return libarchive.archive_read_data(tar, content->data, content->length) >= 0 ||
           libarchive_fail(tar, error);
}

static bool read_data(struct merge *merge, const struct oci_image *image, struct error *error)
{
    /* Each reading is verified, so it has the entries of the first, and fills at least one file. */
    while (merge->next_file < merge->file_count) {
        merge->layer = merge->files[merge->next_file].layer;
        merge->position = 0;
        if (!layer_read(image, merge->layer, fill, merge, error))
            return false;
    }
    return true;
}

struct screening {
    struct gatherer *gatherer;
    const char *folder;
};

static bool passes_screening(struct tree_entry *entry, void *owner)
{
    const struct screening *screening = owner;
    struct gatherer *gatherer = screening->gatherer;
    /* An entry beneath a symlink to such a name has made a folder of it. */
    if (change_is_whiteout(entry->name))
        return false;
    AUTO_FREE char *path = string_format("%s/%s", screening->folder, entry->name);
    tree_keep(entry->node, passes_screening, &(struct screening){gatherer, path});
    if (!gather_holds_key(gatherer, buffer_span(&entry->node->content)))
        return true;
    json_add_format(gatherer->exclusions.warnings, NULL,
                    "left out the image's %s: it holds a private key", path);
    return false;
}

bool merge_layers(struct gatherer *gatherer, const struct oci_image *image, struct error *error)
{
    AUTO(merge_release)
    struct merge merge = {
        .gatherer = gatherer,
        .changes = {.tree = &gatherer->tree, .warnings = gatherer->exclusions.warnings},
    };
    if (!read_names(&merge, image, error) || !forget_deleted(&merge, error) ||
        !read_data(&merge, image, error))
        return fail_within(error, "%s", image->reference);
    tree_keep(gatherer->tree.root, passes_screening, &(struct screening){gatherer, ""});
    return true;
}
