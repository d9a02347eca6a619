/* Assembling the root at boot. */
#include "guest/micro/fs/devices.h"
#include "guest/micro/fs/fs.h"
#include "guest/micro/fs/grant.h"
#include "guest/micro/fs/path.h"
#include "guest/micro/fs/proc.h"
#include "guest/micro/fs/ram.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/task.h"

#define PAYLOAD_FOLDER "/agent/"
#define CAP_FOLDER "/usr/local/bin"
#define CAP_NAME "rvm-cap"
#define PROGRAM_MODE (S_IFREG | 0755)
#define TEXT_MODE (S_IFREG | 0644)

extern const uint8_t cap_image[];
extern const size_t cap_image_size;

struct entry *root_entry;

static struct ram_node *new_folder(mode_t mode, void (*fill)(struct entry *))
{
    struct ram_node *ram = ram_node_new(&(struct creation){.mode = mode});

    ram->folder.fill = fill;
    /* One link says that the count of subfolders is unknown. */
    if (fill)
        ram->node.links = 1;
    return ram;
}

/* Gives `name` to `node`, whatever had it. What a hidden folder holds stays, out of reach. */
static struct entry *cover(struct entry *folder, const char *name, struct node *node)
{
    AUTO_ENTRY struct entry *hidden = entry_find(folder, name);

    if (hidden) {
        list_remove(&ram_of(folder->node)->folder.entries, &hidden->link);
        entry_delete(hidden);
    }
    return ram_add(folder, name, node);
}

/* Makes a folder in the root, unless the layers have one there. */
static void provide_folder(const char *name, mode_t mode)
{
    AUTO_PLACE struct place place = {0};

    if (path_resolve_from(root_entry, name, PATH_FOLLOW, &place) || !entry_is_folder(place.entry))
        cover(root_entry, name, &new_folder(mode, NULL)->node);
}

static int make_folder(const char *path, size_t length, struct place *place)
{
    AUTO_FREE char *prefix = heap_string(path, length);
    int error = path_resolve_from(root_entry, prefix, PATH_FOLLOW | PATH_NAME, place);

    if (!error && !place->entry)
        error = place_create(place, (struct creation){.mode = PLAIN_FOLDER_MODE}, NULL);
    return error || entry_is_folder(place->entry) ? error : -ENOTDIR;
}

/* As mkdir -p, for the first `length` bytes of an absolute path. */
static int make_folders(const char *path, size_t length, struct place *place)
{
    int error = make_folder(path, length, place);
    if (error != -ENOENT)
        return error;

    for (size_t end = 1; end <= length; end++) {
        error = end == length || path[end] == '/' ? make_folder(path, end, place) : 0;
        if (error)
            return error;
    }
    return 0;
}

/* Its whole pages are mapped from where they lie. */
static struct node *new_file(mode_t mode, const void *bytes, size_t length)
{
    struct ram_node *ram = ram_node_new(&(struct creation){.mode = mode});
    const uint8_t *start = bytes;

    ram->file.original = (struct extent){start, start + align_down(length, PAGE_BYTES), length};
    ram->node.size = length;
    return &ram->node;
}

/* A root that has its own, or no place for one, is left as it is. */
static void provide_cap_program(void)
{
    AUTO_PLACE struct place folder = {0};
    AUTO_PLACE struct place own = {0};

    if (!make_folders(CAP_FOLDER, strlen(CAP_FOLDER), &folder) && is_ram_folder(folder.entry) &&
        path_resolve_from(folder.entry, CAP_NAME, 0, &own) == -ENOENT)
        ram_add(folder.entry, CAP_NAME, new_file(PROGRAM_MODE, cap_image, cap_image_size));
}

/*
 * A root's settings are those of the machine that built it. Every name has an address here, so a
 * search domain among them would always be taken for part of the name.
 */
static void replace_resolver_settings(void)
{
    static const char settings[] = "nameserver 127.0.0.1\n";
    AUTO_PLACE struct place place = {0};

    if (!path_resolve_from(root_entry, "/etc/resolv.conf", 0, &place) &&
        !entry_is_folder(place.entry) && is_ram_folder(place.entry->parent))
        cover(place.entry->parent, place.entry->name,
              new_file(TEXT_MODE, settings, sizeof settings - 1));
}

int fs_assemble(void)
{
    struct node *root;
    int error = layers_root(&root);
    if (error)
        return error;

    root->links = 1;
    root_entry = entry_new(NULL, "", root);
    root_entry->mounted = true;
    cover(root_entry, "dev", &new_folder(PLAIN_FOLDER_MODE, devices_fill)->node)->mounted = true;
    cover(root_entry, "proc", proc_root_new(&proc_root))->mounted = true;
    cover(root_entry, "sys", proc_root_new(&sysfs_root))->mounted = true;
    provide_folder("tmp", SHARED_FOLDER_MODE);
    provide_folder("root", S_IFDIR | S_IRWXU);
    provide_cap_program();
    replace_resolver_settings();
    return 0;
}

int fs_add_payload(const char *name, const void *bytes, size_t length)
{
    char path[PATH_MAX];
    size_t path_length = format(path, sizeof path, PAYLOAD_FOLDER "%s", name);
    const char *last = strrchr(path, '/') + 1;
    AUTO_PLACE struct place place = {0};

    if (path_length == sizeof path - 1 || strlen(last) > NAME_MAX)
        return -ENAMETOOLONG;
    if (!*last || strcmp(last, ".") == 0 || strcmp(last, "..") == 0)
        return -EINVAL;
    int error = make_folders(path, (size_t)(last - path), &place);
    if (error || !is_ram_folder(place.entry))
        return error ? error : -EXDEV;

    cover(place.entry, last, new_file(PROGRAM_MODE, bytes, length));
    return 0;
}

int fs_add_folder(const char *path, const char *guest_path, bool writable)
{
    AUTO_PLACE struct place place = {0};
    int error = make_folders(path, strlen(path), &place);
    if (error)
        return error;

    /* Grants do not overlap, but a layer's symlink may lead from one into another. */
    if (place.entry->mounted || place.entry->node->device != DEVICE_RAM)
        return -EBUSY;
    struct entry *root =
        cover(place.entry->parent, place.entry->name, grant_root_new(guest_path, writable));
    root->mounted = true;
    grant_of(root->node)->root = root;
    return 0;
}

void fs_remove_folder(struct grant *grant)
{
    struct entry *root = grant->root;

    grant_end(grant);
    cover(root->parent, root->name, &new_folder(PLAIN_FOLDER_MODE, NULL)->node);
}

int fs_enter_workdir(const char *path)
{
    AUTO_PLACE struct place place = {0};
    int error = make_folders(path, strlen(path), &place);

    if (!error)
        context_enter(current->process->fs, place.entry);
    return error;
}
