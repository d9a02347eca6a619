/* Where a folder from another partition appears: see guest/abi/handed.h. */
#include "guest/abi/handed.h"
#include "guest/micro/fs/fs.h"
#include "guest/micro/fs/grant.h"
#include "guest/micro/fs/path.h"
#include "guest/micro/fs/ram.h"
#include "guest/micro/memory/heap.h"

static bool holds_only_folders(struct entry *folder, unsigned depth)
{
    if (!is_ram_folder(folder) || depth == HANDED_MAX_DEPTH || layers_have_names(folder))
        return false;
    list_for_each (each, &ram_of(folder->node)->folder.entries, struct entry, link) {
        if (!holds_only_folders(each, depth + 1))
            return false;
    }
    return true;
}

static bool would_hide_nothing(const char *path)
{
    AUTO_PLACE struct place place = {0};
    int error = path_resolve_from(root_entry, path, 0, &place);
    return error ? error == -ENOENT : holds_only_folders(place.entry, 0);
}

/* Whether the first folder on `path` is neither the system's nor the image's. */
static bool is_on_free_ground(const char *path)
{
    const char *end = strchr(path + 1, '/');
    AUTO_FREE char *top = heap_string(path, end ? (size_t)(end - path) : strlen(path));
    if (handed_is_system_folder(top))
        return false;
    AUTO_PLACE struct place place = {0};
    int error = path_resolve_from(root_entry, top, 0, &place);
    return error ? error == -ENOENT : is_ram_folder(place.entry) && !layers_have_names(place.entry);
}

static char *path_aside(const char *guest_path)
{
    size_t size = sizeof HANDED_ASIDE + strlen(guest_path);
    char *path = heap_new(size);
    format(path, size, HANDED_ASIDE "%s", guest_path);
    return path;
}

void fs_add_handed_folder(const char *guest_path, bool writable)
{
    AUTO_FREE char *aside = path_aside(guest_path);
    if (is_on_free_ground(guest_path) && would_hide_nothing(guest_path))
        fs_add_folder(guest_path, guest_path, writable);
    else if (would_hide_nothing(aside))
        fs_add_folder(aside, guest_path, writable);
}

void fs_remove_handed_folder(const char *guest_path)
{
    list_for_each (grant, &all_grants, struct grant, link) {
        if (strcmp(grant->session.folder, guest_path) == 0)
            fs_remove_folder(grant);
    }
}
