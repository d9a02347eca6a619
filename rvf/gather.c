#include "rvf/gather.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rvf/erofs.h"
#include "rvf/screening.h"
#include "rvf/segment.h"
#include "support/file.h"
#include "support/listing.h"

#define SMALL_FILE (128 * KIB)
#define MAX_HELD (4 * GIB)
#define WORTH_HOLDING (32 * MIB) /* of small files, to spare opening them again */
#define ENTRY_COST 512           /* more than an inode and its name take */
#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)

struct hard_link {
    dev_t device;
    ino_t inode;
    struct tree_node *node;
};

/* Where a walk stands. `path` is for messages. */
struct place {
    int fd;
    const char *path;
    struct tree_node *folder;
    unsigned depth;
};

void gather_start(struct gatherer *gatherer, const struct exclusions *exclusions)
{
    tree_start(&gatherer->tree);
    gatherer->exclusions = *exclusions;
    gatherer->max_size = MAX_HELD;
    if (!exclusions->output || stat(exclusions->output, &gatherer->output) < 0)
        gatherer->output = (struct stat){0};
    if (!exclusions->chain || stat(exclusions->chain, &gatherer->chain) < 0)
        gatherer->chain = (struct stat){0};
}

void gather_release(struct gatherer *gatherer)
{
    tree_release(&gatherer->tree);
    tdestroy(gatherer->hard_links, free);
    *gatherer = (struct gatherer){0};
}

bool gather_holds_key(const struct gatherer *gatherer, struct span content)
{
    return screening_finds_key(gatherer->exclusions.key, content);
}

static bool spend(struct gatherer *gatherer, uint64_t size, const char *path, struct error *error)
{
    gatherer->size += size_min(size, gatherer->max_size + 1);
    return gatherer->size <= gatherer->max_size ||
           fail(error, ERROR_IO, "with %s the files pass the limit of %zu GiB; leave some out",
                path, gatherer->max_size / GIB);
}

bool gather_make_room(struct gatherer *gatherer, uint64_t file_size, const char *name,
                      struct error *error)
{
    return spend(gatherer, align_up(file_size, EROFS_BLOCK), name, error);
}

static bool fail_unreadable(const char *path, struct error *error)
{
    error_set_errno(error, "cannot read %s", path);
    return fail_advising(error, "make it readable, or leave it out");
}

/* These two leave `*node` NULL for a file that holds a key. */
static bool leave_on_disk(struct gatherer *gatherer, int fd, const char *path,
                          const struct stat *status, struct tree_node **node, struct error *error)
{
    uint64_t length = (uint64_t)status->st_size;
    gatherer->on_disk += align_up(size_min(length, SEGMENT_MAX_PAYLOAD + 1), EROFS_BLOCK);
    if (gatherer->on_disk > SEGMENT_MAX_PAYLOAD)
        return fail(error, ERROR_IO, "with %s the files pass the limit of %zu GiB; leave some out",
                    path, SEGMENT_MAX_PAYLOAD / GIB);
    bool holds_key;
    if (!screening_read(gatherer->exclusions.key, fd, path, length, &holds_key, error))
        return false;
    if (!holds_key) {
        *node = tree_new_node(&gatherer->tree, status->st_mode);
        (*node)->on_disk = host_file_new(path, status);
    }
    return true;
}

static bool hold_in_memory(struct gatherer *gatherer, int fd, const char *path,
                           const struct stat *status, struct tree_node **node, struct error *error)
{
    size_t length = (size_t)status->st_size;
    AUTO_BUFFER struct buffer content = {0};
    if (!gather_make_room(gatherer, length, path, error) ||
        !file_read_fd(fd, path, length, &content, error))
        return false;
    if (gather_holds_key(gatherer, buffer_span(&content)))
        return true;
    /* Reading leaves spare room, which a tree of many small files cannot afford to keep. */
    content.data = memory_resize(content.data, content.length, 1);
    content.capacity = content.length;
    *node = tree_new_node(&gatherer->tree, status->st_mode);
    (*node)->content = TAKE(content);
    return true;
}

/* On success, either `*node` is the file, or `*objection` says why it must be left out. */
static bool read_regular(struct gatherer *gatherer, int fd, const char *path, bool may_leave,
                         struct tree_node **node, const char **objection, struct error *error)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_unreadable(path, error);
    if (!S_ISREG(status.st_mode))
        return fail(error, ERROR_IO, "%s is not a regular file", path);
    if (status.st_dev == gatherer->output.st_dev && status.st_ino == gatherer->output.st_ino) {
        *objection = "it is the container that is being written";
        return true;
    }
    if (status.st_dev == gatherer->chain.st_dev && status.st_ino == gatherer->chain.st_ino) {
        *objection = "it is that container's chain of custody";
        return true;
    }
    bool leaves = may_leave && strlen(path) < PATH_MAX &&
                  ((size_t)status.st_size > SMALL_FILE || gatherer->size > WORTH_HOLDING);
    *objection = "it holds a private key";
    return (leaves ? leave_on_disk : hold_in_memory)(gatherer, fd, path, &status, node, error);
}

static struct tree_node *read_named(struct gatherer *gatherer, const char *path, bool may_leave,
                                    struct error *error)
{
    struct tree_node *node = NULL;
    const char *objection = NULL;
    AUTO_FD int fd = open(path, OPEN_FLAGS);
    if (read_regular(gatherer, fd, path, may_leave, &node, &objection, error) && !node)
        error_set(error, ERROR_USAGE, "%s cannot be sealed in: %s", path, objection);
    return node;
}

struct tree_node *gather_file(struct gatherer *gatherer, const char *path, struct error *error)
{
    return read_named(gatherer, path, false, error);
}

void gather_discard(struct gatherer *gatherer, struct tree_node *node)
{
    gatherer->size -= align_up(node->content.length, EROFS_BLOCK);
    buffer_release(&node->content);
}

static int by_inode(const void *left, const void *right)
{
    const struct hard_link *a = left;
    const struct hard_link *b = right;
    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

/* Where this file's node is kept, which is NULL until the file has been read. */
static struct tree_node **shared_node(struct gatherer *gatherer, const struct stat *status)
{
    AUTO_FREE struct hard_link *link = memory_new(1, sizeof *link);
    *link = (struct hard_link){.device = status->st_dev, .inode = status->st_ino};
    struct hard_link **kept = tsearch(link, &gatherer->hard_links, by_inode);
    INVARIANT(kept);
    if (*kept == link)
        link = NULL;
    return &(*kept)->node;
}

static bool read_symlink(struct gatherer *gatherer, int folder, const char *name, const char *path,
                         struct tree_node **node, struct error *error)
{
    char target[PATH_MAX] = "";
    if (readlinkat(folder, name, target, sizeof target - 1) < 0)
        return fail_errno(error, "cannot read %s", path);
    *node = tree_new_symlink(&gatherer->tree, target);
    return true;
}

static bool add_leaf(struct gatherer *gatherer, const struct place *place, const char *name,
                     const char *path, const struct stat *status, struct error *error)
{
    struct tree_node *own = NULL;
    struct tree_node **node = status->st_nlink > 1 ? shared_node(gatherer, status) : &own;
    const char *objection = "it is a socket";
    if (!*node && S_ISREG(status->st_mode)) {
        AUTO_FD int fd = openat(place->fd, name, OPEN_FLAGS | O_NOFOLLOW);
        if (!read_regular(gatherer, fd, path, gatherer->leaves_on_disk, node, &objection, error))
            return false;
    } else if (!*node && S_ISLNK(status->st_mode)) {
        if (!read_symlink(gatherer, place->fd, name, path, node, error))
            return false;
    } else if (!*node && !S_ISSOCK(status->st_mode)) {
        *node = tree_new_node(&gatherer->tree, status->st_mode);
        (*node)->device = status->st_rdev;
    }
    if (!*node) {
        json_add_format(gatherer->exclusions.warnings, NULL, "left out %s: %s", path, objection);
        return true;
    }
    const struct tree_node *old = tree_child(place->folder, name);
    if (old && S_ISDIR(old->mode))
        return fail(error, ERROR_USAGE, "%s would replace a folder of the root; add it elsewhere",
                    path);
    tree_link(place->folder, name, *node);
    return true;
}

static bool add_children(struct gatherer *gatherer, const struct place *place, struct error *error);

static bool add_folder(struct gatherer *gatherer, const struct place *place, const char *name,
                       const char *path, mode_t mode, struct error *error)
{
    if (place->depth == TREE_MAX_DEPTH)
        return fail(error, ERROR_IO, "folders nest more than %d deep at %s", TREE_MAX_DEPTH, path);
    AUTO_FD int fd = openat(place->fd, name, OPEN_FLAGS | O_NOFOLLOW | O_DIRECTORY);
    if (fd < 0)
        return fail_unreadable(path, error);
    if (!tree_child(place->folder, name))
        tree_link(place->folder, name, tree_new_node(&gatherer->tree, mode));
    struct tree_node *folder = tree_make_folders(&gatherer->tree, place->folder, name, error);
    if (!folder)
        return fail_within(error, "cannot add %s", path);
    return add_children(gatherer, &(struct place){fd, path, folder, place->depth + 1}, error);
}

static bool add_children(struct gatherer *gatherer, const struct place *place, struct error *error)
{
    AUTO_LISTING struct listing listing = {0};
    if (!listing_read(&listing, place->fd, ".", place->path, error) ||
        !spend(gatherer, listing.count * ENTRY_COST, place->path, error))
        return false;
    for (size_t i = 0; i < listing.count; i++) {
        const char *name = listing.entries[i]->d_name;
        AUTO_FREE char *path = string_format("%s/%s", place->path, name);
        struct stat status;
        if (fstatat(place->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            return fail_errno(error, "cannot read %s", path);
        if (strlen(name) > NAME_MAX)
            return fail(error, ERROR_IO, "the name of %s is too long; shorten it", path);
        if (!(S_ISDIR(status.st_mode)
                  ? add_folder(gatherer, place, name, path, status.st_mode, error)
                  : add_leaf(gatherer, place, name, path, &status, error)))
            return false;
    }
    return true;
}

static bool add_one_file(struct gatherer *gatherer, const char *host_path, const char *guest_path,
                         struct error *error)
{
    bool is_folder = guest_path[strlen(guest_path) - 1] == '/';
    AUTO_FREE char *path = string_format("%s%s", guest_path, is_folder ? basename(host_path) : "");
    struct tree_node *node = read_named(gatherer, host_path, gatherer->leaves_on_disk, error);
    return node && tree_place(&gatherer->tree, path, node, error);
}

bool gather_path(struct gatherer *gatherer, const char *host_path, const char *guest_path,
                 struct error *error)
{
    INVARIANT(*guest_path == '/');
    AUTO_FD int fd = open(host_path, OPEN_FLAGS | O_DIRECTORY);
    if (fd < 0 && errno == ENOTDIR)
        return add_one_file(gatherer, host_path, guest_path, error);
    if (fd < 0) {
        error_set_errno(error, "cannot open %s", host_path);
        return fail_advising(error, "name a folder or a file that you can read");
    }
    struct tree *tree = &gatherer->tree;
    struct tree_node *folder = tree_make_folders(tree, tree->root, guest_path, error);
    return folder && add_children(gatherer, &(struct place){fd, host_path, folder, 0}, error);
}
