/* Folders in RAM. */
#include <dirent.h>

#include "guest/micro/fs/ram.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"

/* Files leave this much to programs, so that one can still report the shortage and mend it. */
#define SPARE_FRAMES (2 * MIB / PAGE_BYTES)

size_t ram_room(void)
{
    return frames_available() - min_of(frames_available(), SPARE_FRAMES);
}

bool ram_make_room(size_t pages)
{
    return frames_can_spare(SPARE_FRAMES + pages);
}

struct ram_node *ram_node_new(const struct creation *creation)
{
    static uint64_t last_number;
    size_t target_length = creation->target ? strlen(creation->target) : 0;
    struct ram_node *ram = heap_new(sizeof *ram + target_length);
    bool is_folder = S_ISDIR(creation->mode);

    node_init(&ram->node, is_folder ? &ram_folder_operations : &ram_file_operations, creation->mode,
              DEVICE_RAM, ++last_number);
    ram->node.special_device = creation->special_device;
    if (is_folder) {
        ram->node.links = 2;
        ram->node.size = PAGE_BYTES;
        ram->folder.next_order = FIRST_NAME_POSITION;
    } else if (creation->target) {
        ram->node.size = ram->file.original.length = target_length;
        ram->file.original.tail = memcpy(ram + 1, creation->target, target_length);
    }
    return ram;
}

static void join_folder(struct entry *entry)
{
    struct ram_node *folder = ram_of(entry->parent->node);

    entry->ram.order = folder->folder.next_order++;
    list_append(&folder->folder.entries, &entry->link);
}

struct entry *ram_add(struct entry *folder, const char *name, struct node *node)
{
    struct entry *entry = entry_new(folder, name, node);

    entry_index(entry);
    join_folder(entry);
    return entry;
}

static struct ram_node *filled(struct entry *folder)
{
    struct ram_node *ram = ram_of(folder->node);
    void (*fill)(struct entry *) = ram->folder.fill;

    ram->folder.fill = NULL;
    if (fill)
        fill(folder);
    return ram;
}

/* A name can only be taken away once the layers will no longer be asked for it. */
static int list_fully(struct entry *folder)
{
    filled(folder);
    return layers_list(folder);
}

static int ram_lookup(struct entry *folder, const char *name, bool passing, struct entry **found)
{
    (void)passing;
    struct ram_node *ram = filled(folder);
    struct entry *entry = entry_find(folder, name);

    if (!entry && ram->folder.listed)
        return -ENOENT;
    if (!entry || !entry->node) {
        struct node *node;
        int error = layers_lookup(folder, name, &node);
        if (error)
            return entry && error == -ENOENT ? -EUCLEAN : error;
        /* Merging through a symlink may have come by this very name. */
        entry = entry_find(folder, name);
        if (!entry)
            entry = ram_add(folder, name, NULL);
        if (entry->node)
            node_drop(node);
        else
            entry->node = node;
    }
    *found = entry_hold(entry);
    return 0;
}

/* The link of the first entry at or after the handle's position. */
static struct link *resume_listing(const struct handle *handle)
{
    const struct list *entries = &ram_of(handle->node)->folder.entries;
    struct entry *next = handle->ram.next;
    uint64_t position = handle->file.position;

    if (position >= handle->ram.end)
        return NULL;
    if (next && !next->deleted && next->parent == handle->entry && next->ram.order == position)
        return &next->link;
    list_for_each (entry, entries, struct entry, link) {
        if (entry->ram.order >= position)
            return &entry->link;
    }
    return NULL;
}

static int ram_list(struct listing *listing)
{
    struct handle *handle = listing->handle;
    int error = list_fully(handle->entry);
    if (error)
        return error;

    if (handle->file.position == 0 || handle->ram.end == 0)
        handle->ram.end = ram_of(handle->node)->folder.next_order;
    if (!listing_add_dots(listing))
        return 0;
    struct entry *entry = LIST_ITEM(resume_listing(handle), struct entry, link);
    while (entry && entry->ram.order < handle->ram.end) {
        struct entry *next = LIST_ITEM(entry->link.next, struct entry, link);
        const struct node *node = entry->node;
        if (!listing_add(listing, entry->name, node ? node->number : entry->ram.number,
                         node ? IFTODT(node->mode) : entry->ram.type,
                         next ? next->ram.order : handle->ram.end))
            break;
        entry = next;
    }
    entry_drop(handle->ram.next);
    handle->ram.next = entry ? entry_hold(entry) : NULL;
    return 0;
}

static void ram_close(struct handle *handle)
{
    entry_drop(handle->ram.next);
}

/* Notes in its folder that `entry` has come (1) or gone (-1). */
static void count_in_folder(const struct entry *entry, int change)
{
    struct node *folder = entry->parent->node;

    if (entry_is_folder(entry) && folder->links > 1)
        folder->links += (uint32_t)change;
    node_mark_modified(folder);
}

static void leave_folder(struct entry *entry)
{
    list_remove(&ram_of(entry->parent->node)->folder.entries, &entry->link);
    count_in_folder(entry, -1);
    node_mark_changed(entry->node);
}

static int ram_create(struct entry *folder, const char *name, const struct creation *creation,
                      struct handle *handle, struct entry **made)
{
    (void)handle;
    if (!ram_make_room(1))
        return -ENOSPC;

    struct node *node = &ram_node_new(creation)->node;
    if (folder->node->mode & S_ISGID) {
        node->group = folder->node->group;
        node->mode |= S_ISDIR(node->mode) ? S_ISGID : 0;
    }
    *made = entry_hold(ram_add(folder, name, node));
    count_in_folder(*made, 1);
    return 0;
}

static int ram_link(struct entry *folder, const char *name, struct entry *source)
{
    struct ram_node *ram = ram_of(source->node);

    if (ram->node.links == 0)
        return -ENOENT;
    if (!ram_make_room(1))
        return -ENOSPC;
    ram->node.links++;
    node_mark_changed(&ram->node);
    count_in_folder(ram_add(folder, name, node_hold(&ram->node)), 1);
    return 0;
}

static int check_removable(struct entry *entry)
{
    if (entry_is_folder(entry)) {
        int error = list_fully(entry);
        if (error || !list_is_empty(&ram_of(entry->node)->folder.entries))
            return error ? error : -ENOTEMPTY;
    }
    return list_fully(entry->parent);
}

static int ram_remove(struct entry *entry)
{
    struct node *node = entry->node;
    int error = check_removable(entry);
    if (error)
        return error;

    leave_folder(entry);
    node->links = S_ISDIR(node->mode) || node->links == 0 ? 0 : node->links - 1;
    /* The layers hold a node with several names for the sake of those not looked up yet. */
    if (node->links == 0 && node->indexed) {
        node_unindex(node);
        node_drop(node);
    }
    entry_delete(entry);
    entry_drop(entry);
    return 0;
}

static void move(struct entry *entry, struct entry *folder, const char *name)
{
    leave_folder(entry);
    entry_move(entry, folder, name);
    join_folder(entry);
    count_in_folder(entry, 1);
}

static int ram_rename(struct entry *entry, struct entry *folder, const char *name,
                      struct entry *other, bool exchange)
{
    AUTO_ENTRY struct entry *old_folder = entry_hold(entry->parent);
    int error = list_fully(old_folder);

    if (!error && other && !exchange)
        error = ram_remove(other);
    if (error)
        return error;
    if (other && exchange)
        move(other, old_folder, entry->name);
    move(entry, folder, name);
    return 0;
}

static void ram_release(struct node *node)
{
    heap_free(ram_of(node)->folder.sources);
    heap_free(ram_of(node));
}

const struct node_operations ram_folder_operations = {
    .lookup = ram_lookup,
    .list = ram_list,
    .create = ram_create,
    .link = ram_link,
    .remove = ram_remove,
    .rename = ram_rename,
    .change = ram_change,
    .close = ram_close,
    .release = ram_release,
};
