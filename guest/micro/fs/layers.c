/* Merging the layers: folders of one name merge, and anything else hides what lies below it. */
#include "guest/micro/fs/fs.h"
#include "guest/micro/fs/path.h"
#include "guest/micro/fs/ram.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"

#define MAX_SOURCES (2 * MAX_LAYERS)
#define MAX_MERGE_DEPTH 2

static struct erofs layers[MAX_LAYERS];
static unsigned layer_count;

int fs_add_layer(const void *bytes, size_t length)
{
    if (layer_count == MAX_LAYERS)
        return -E2BIG;
    int error = erofs_open(&layers[layer_count], bytes, length);
    if (!error)
        layer_count++;
    return error;
}

/* Apart from the numbers of nodes made in RAM, which count up from 1. */
static uint64_t number_of(unsigned layer, uint64_t id)
{
    return (uint64_t)(layer + 1) << EROFS_ID_BITS | id;
}

int layers_attributes(const struct node *node, struct erofs_attributes *attributes)
{
    uint64_t layer = (node->number >> EROFS_ID_BITS) - 1;
    struct erofs_inode inode = {0};
    int error = 0;

    if (node->device != DEVICE_RAM)
        return -ENOTSUP;
    if (layer < layer_count)
        error =
            erofs_read_inode(&layers[layer], node->number - number_of((unsigned)layer, 0), &inode);
    *attributes = inode.attributes;
    return error;
}

static void add_source(struct ram_node *node, struct source source)
{
    size_t count = node->folder.source_count;

    if (count == MAX_SOURCES)
        return;
    node->folder.sources =
        heap_resize(node->folder.sources, count * sizeof source, (count + 1) * sizeof source);
    node->folder.sources[node->folder.source_count++] = source;
    /* One link says that the count of subfolders is unknown. */
    if (count > 0)
        node->node.links = 1;
}

static struct ram_node *node_from(unsigned layer, uint64_t id, const struct erofs_inode *inode)
{
    bool has_other_names = !S_ISDIR(inode->mode) && inode->links > 1;
    struct node *known = has_other_names ? node_find(DEVICE_RAM, number_of(layer, id)) : NULL;
    if (known)
        return ram_of(node_hold(known));

    struct ram_node *ram = ram_node_new(
        &(struct creation){.mode = inode->mode, .special_device = inode->special_device});
    struct node *node = &ram->node;
    node->number = number_of(layer, id);
    node->links = inode->links;
    node->owner = inode->owner;
    node->group = inode->group;
    node->accessed = node->modified = node->changed = inode->modified;
    if (S_ISDIR(inode->mode)) {
        add_source(ram, (struct source){inode->content, layer});
        return ram;
    }
    ram->file.original = inode->content;
    node->size = inode->content.length;
    if (has_other_names)
        node_index(node_hold(node));
    return ram;
}

int layers_root(struct node **root)
{
    struct ram_node *ram = NULL;

    for (unsigned layer = layer_count; layer-- > 0;) {
        struct erofs_inode inode;
        int error = erofs_read_inode(&layers[layer], layers[layer].root, &inode);
        if (error || !S_ISDIR(inode.mode))
            return error ? error : -EUCLEAN;
        if (ram)
            add_source(ram, (struct source){inode.content, layer});
        else
            ram = node_from(layer, layers[layer].root, &inode);
    }
    *root = &(ram ? ram : ram_node_new(&(struct creation){.mode = PLAIN_FOLDER_MODE}))->node;
    return 0;
}

/*
 * A folder over a symlink, as /lib over "lib -> usr/lib", also shows what the symlink's folder
 * holds, or the lower layer's programs would lose their libraries.
 */
static void merge_through(struct ram_node *node, struct entry *folder, const struct extent *link)
{
    static int depth;
    if (depth == MAX_MERGE_DEPTH || link->length == 0)
        return;

    AUTO_FREE char *target = heap_string((const char *)link->tail, link->length);
    AUTO_PLACE struct place place = {0};
    depth++;
    int error = path_resolve_from(folder, target, PATH_FOLLOW, &place);
    depth--;
    if (error || place.entry->node->operations != &ram_folder_operations)
        return;
    struct ram_node *other = ram_of(place.entry->node);
    for (size_t i = 0; i < other->folder.source_count; i++)
        add_source(node, other->folder.sources[i]);
}

int layers_lookup(struct entry *folder, const char *name, struct node **node)
{
    const struct ram_node *parent = ram_of(folder->node);
    struct ram_node *found = NULL;

    for (size_t i = 0; i < parent->folder.source_count; i++) {
        unsigned layer = parent->folder.sources[i].layer;
        struct erofs_inode inode;
        uint64_t id;

        int error = erofs_lookup(&parent->folder.sources[i].content, name, &id);
        if (error == -ENOENT)
            continue;
        if (!error)
            error = erofs_read_inode(&layers[layer], id, &inode);
        if (error) {
            if (found)
                node_drop(&found->node);
            return error;
        }

        if (!found)
            found = node_from(layer, id, &inode);
        else if (S_ISDIR(inode.mode))
            add_source(found, (struct source){inode.content, layer});
        else if (S_ISLNK(inode.mode))
            merge_through(found, folder, &inode.content);
        if (!S_ISDIR(inode.mode))
            break;
    }
    *node = found ? &found->node : NULL;
    return found ? 0 : -ENOENT;
}

static bool is_dots(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

bool layers_have_names(struct entry *folder)
{
    const struct ram_node *ram = ram_of(folder->node);

    for (size_t i = 0; i < ram->folder.source_count; i++) {
        struct erofs_cursor cursor = {0};
        struct erofs_name name;
        int error;
        do
            error = erofs_next(&ram->folder.sources[i].content, &cursor, &name);
        while (!error && is_dots(name.text));
        if (error != -ENOENT)
            return true;
    }
    return false;
}

static int list_source(struct entry *folder, const struct source *source)
{
    struct erofs_cursor cursor = {0};
    struct erofs_name name;
    int error;

    while (!(error = erofs_next(&source->content, &cursor, &name))) {
        if (is_dots(name.text) || entry_find(folder, name.text))
            continue;
        if (frames_available() == 0)
            return -ENOMEM;
        struct entry *entry = ram_add(folder, name.text, NULL);
        entry->ram.number = number_of(source->layer, name.id);
        entry->ram.type = name.type;
    }
    return error == -ENOENT ? 0 : error;
}

int layers_list(struct entry *folder)
{
    struct ram_node *ram = ram_of(folder->node);

    for (size_t i = 0; i < ram->folder.source_count && !ram->folder.listed; i++) {
        int error = list_source(folder, &ram->folder.sources[i]);
        if (error)
            return error;
    }
    ram->folder.listed = true;
    return 0;
}
