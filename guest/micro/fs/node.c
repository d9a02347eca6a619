#include "guest/micro/fs/node.h"

#include "guest/micro/memory/heap.h"
#include "guest/micro/process/time.h"

static struct table nodes;
static struct table entries;

void node_init(struct node *node, const struct node_operations *operations, mode_t mode,
               uint32_t device, uint64_t number)
{
    *node = (struct node){.operations = operations,
                          .references = 1,
                          .mode = mode,
                          .links = 1,
                          .device = device,
                          .number = number};
    node_mark_modified(node);
    node->accessed = node->modified;
}

struct node *node_hold(struct node *node)
{
    node->references++;
    return node;
}

void node_drop(struct node *node)
{
    if (--node->references > 0)
        return;
    node_unindex(node);
    node->operations->release(node);
}

void node_stat(const struct node *node, struct stat *status)
{
    *status = (struct stat){.st_dev = node->device,
                            .st_ino = node->number,
                            .st_mode = node->mode,
                            .st_nlink = node->links,
                            .st_uid = node->owner,
                            .st_gid = node->group,
                            .st_rdev = node->special_device,
                            .st_size = (off_t)node->size,
                            .st_blksize = PAGE_BYTES,
                            .st_blocks = (blkcnt_t)node->blocks,
                            .st_atim = node->accessed,
                            .st_mtim = node->modified,
                            .st_ctim = node->changed};
}

void node_mark_changed(struct node *node)
{
    node->changed = time_to_timespec(time_wall());
}

void node_mark_modified(struct node *node)
{
    node_mark_changed(node);
    node->modified = node->changed;
}

void node_index(struct node *node)
{
    table_add(&nodes, &node->index_link,
              table_hash(node->device, &node->number, sizeof node->number));
    node->indexed = true;
}

void node_unindex(struct node *node)
{
    if (node->indexed)
        table_remove(&nodes, &node->index_link);
    node->indexed = false;
}

struct node *node_find(uint32_t device, uint64_t number)
{
    uint64_t hash = table_hash(device, &number, sizeof number);

    for (struct table_link *link = table_chain(&nodes, hash); link; link = link->next) {
        struct node *node = CONTAINER_OF(link, struct node, index_link);
        if (node->device == device && node->number == number)
            return node;
    }
    return NULL;
}

struct entry *entry_new(struct entry *parent, const char *name, struct node *node)
{
    struct entry *entry = heap_new(sizeof *entry);

    entry->parent = parent ? entry_hold(parent) : NULL;
    entry->node = node;
    entry->name = heap_string(name, strlen(name));
    entry->references = 1;
    return entry;
}

struct entry *entry_hold(struct entry *entry)
{
    entry->references++;
    return entry;
}

static void unindex(struct entry *entry)
{
    if (entry->indexed)
        table_remove(&entries, &entry->index_link);
    entry->indexed = false;
}

void entry_drop(struct entry *entry)
{
    while (entry && --entry->references == 0) {
        struct entry *parent = entry->parent;

        unindex(entry);
        if (entry->node)
            node_drop(entry->node);
        heap_free(entry->name);
        heap_free(entry);
        entry = parent;
    }
}

void entry_release(struct entry **entry)
{
    entry_drop(*entry);
}

static uint64_t hash_name(const struct entry *folder, const char *name)
{
    return table_hash((uintptr_t)folder, name, strlen(name));
}

void entry_index(struct entry *entry)
{
    table_add(&entries, &entry->index_link, hash_name(entry->parent, entry->name));
    entry->indexed = true;
}

struct entry *entry_find(const struct entry *folder, const char *name)
{
    uint64_t hash = hash_name(folder, name);

    for (struct table_link *link = table_chain(&entries, hash); link; link = link->next) {
        struct entry *entry = CONTAINER_OF(link, struct entry, index_link);
        if (link->hash == hash && entry->parent == folder && strcmp(entry->name, name) == 0)
            return entry;
    }
    return NULL;
}

void entry_delete(struct entry *entry)
{
    unindex(entry);
    entry->deleted = true;
}

void entry_move(struct entry *entry, struct entry *folder, const char *name)
{
    AUTO_ENTRY struct entry *old_folder = entry->parent;
    AUTO_FREE char *old_name = entry->name;

    unindex(entry);
    entry->parent = entry_hold(folder);
    entry->name = heap_string(name, strlen(name));
    entry_index(entry);
}

bool entry_is_within(const struct entry *entry, const struct entry *ancestor)
{
    while (entry && entry != ancestor)
        entry = entry->parent;
    return entry != NULL;
}

long entry_path(const struct entry *entry, char *path)
{
    size_t length = 0;

    if (!entry->parent)
        return (long)format(path, PATH_MAX, "/%s", entry->name);
    for (const struct entry *at = entry; at->parent; at = at->parent)
        length += 1 + strlen(at->name);
    if (length >= PATH_MAX)
        return -ENAMETOOLONG;

    char *start = path + length;
    *start = '\0';
    for (const struct entry *at = entry; at->parent; at = at->parent) {
        size_t name_length = strlen(at->name);
        start -= name_length;
        memcpy(start, at->name, name_length);
        *--start = '/';
    }
    return (long)length;
}
