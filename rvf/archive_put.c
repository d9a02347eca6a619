#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "rvf/archive.h"
#include "support/listing.h"

struct first_name {
    uint64_t inode;
    char path[];
};

struct packer {
    struct buffer *out;
    int folder;
    void *first_names; /* a search tree */
};

static void packer_release(struct packer *packer)
{
    tdestroy(packer->first_names, free);
}

static struct packer packer_start(struct buffer *out, int folder)
{
    buffer_put_string(out, ARCHIVE_MAGIC);
    buffer_put_u32(out, ARCHIVE_VERSION);
    return (struct packer){out, folder, NULL};
}

static void put_text(struct buffer *out, struct span text)
{
    buffer_put_u16(out, (uint16_t)text.length);
    buffer_put(out, text);
}

static void put_head(struct buffer *out, const char *path, mode_t mode, struct timespec changed)
{
    put_text(out, span_of_string(path));
    buffer_put_u32(out, mode & (S_IFMT | ARCHIVE_PERMISSIONS));
    buffer_put_u64(out, (uint64_t)changed.tv_sec);
    buffer_put_u32(out, (uint32_t)changed.tv_nsec);
}

static int by_inode(const void *a, const void *b)
{
    uint64_t first = ((const struct first_name *)a)->inode;
    uint64_t second = ((const struct first_name *)b)->inode;
    return (first > second) - (first < second);
}

/* True if the inode has been put under another name, to which this one is now a link. */
static bool put_if_linked(struct packer *packer, const char *path, uint64_t inode)
{
    struct first_name *name = memory_new(1, sizeof *name + strlen(path) + 1);
    name->inode = inode;
    memcpy(name->path, path, strlen(path) + 1);
    struct first_name **first = tsearch(name, &packer->first_names, by_inode);
    INVARIANT(first);
    if (*first == name)
        return false;
    free(name);
    put_head(packer->out, path, ARCHIVE_HARD_LINK, (struct timespec){0});
    put_text(packer->out, span_of_string((*first)->path));
    return true;
}

static char *join(const char *folder, const char *name)
{
    return strcmp(folder, ".") == 0 ? string_copy(name) : string_format("%s/%s", folder, name);
}

static bool put_extents(struct packer *packer, const char *path, off_t size, struct error *error)
{
    AUTO_FD int fd = openat(packer->folder, path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot open one of its files");
    buffer_put_u64(packer->out, (uint64_t)size);
    for (off_t end = 0; end < size;) {
        off_t start = lseek(fd, end, SEEK_DATA);
        if (start < 0 && errno == ENXIO)
            break;
        end = start < 0 ? start : lseek(fd, start, SEEK_HOLE);
        if (end <= start)
            return fail_errno(error, "cannot find the data in one of its files");
        size_t length = (size_t)(end - start);
        buffer_put_u64(packer->out, length);
        buffer_put_u64(packer->out, (uint64_t)start);
        if (pread(fd, buffer_reserve(packer->out, length), length, start) != (ssize_t)length)
            return fail_errno(error, "cannot read one of its files");
        buffer_commit(packer->out, length);
    }
    buffer_put_u64(packer->out, 0);
    return true;
}

static bool put_symlink(struct packer *packer, const char *path, struct error *error)
{
    AUTO_FREE char *target = memory_new(PATH_MAX, 1);
    ssize_t length = readlinkat(packer->folder, path, target, PATH_MAX);
    if (length < 0)
        return fail_errno(error, "cannot read one of its links");
    put_text(packer->out, span_of(target, (size_t)length));
    return true;
}

static bool put_path(struct packer *packer, const char *path, struct error *error);

static bool put_children(struct packer *packer, const char *path, struct error *error)
{
    AUTO_LISTING struct listing listing = {0};
    if (!listing_read(&listing, packer->folder, path, "one of its folders", error))
        return false;
    for (size_t i = 0; i < listing.count; i++) {
        AUTO_FREE char *child = join(path, listing.entries[i]->d_name);
        if (!put_path(packer, child, error))
            return false;
    }
    return true;
}

/* An agent may take its own permissions away, and only root could read the thing then. */
static bool put_contents(struct packer *packer, const char *path, const struct stat *status,
                         struct error *error)
{
    mode_t needed = S_ISDIR(status->st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    bool is_shut = (status->st_mode & needed) != needed;
    if (is_shut && fchmodat(packer->folder, path, (status->st_mode & ALLPERMS) | needed, 0) < 0)
        return fail_errno(error, "cannot make one of its files readable");
    bool is_put = S_ISDIR(status->st_mode) ? put_children(packer, path, error)
                                           : put_extents(packer, path, status->st_size, error);
    if (is_shut && fchmodat(packer->folder, path, status->st_mode & ALLPERMS, 0) < 0)
        return fail_errno(error, "cannot give one of its files its permissions back");
    return is_put;
}

/* Errors name no path: those are the agent's secrets, and an error may be logged. */
static bool put_path(struct packer *packer, const char *path, struct error *error)
{
    struct stat status;
    if (fstatat(packer->folder, path, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(error, "cannot examine one of its files");
    if (!S_ISDIR(status.st_mode) && status.st_nlink > 1 &&
        put_if_linked(packer, path, status.st_ino))
        return true;
    put_head(packer->out, path, status.st_mode, status.st_mtim);
    return S_ISLNK(status.st_mode) ? put_symlink(packer, path, error)
                                   : put_contents(packer, path, &status, error);
}

bool archive_put_folder(struct buffer *out, int folder, struct error *error)
{
    AUTO(packer_release) struct packer packer = packer_start(out, folder);
    return put_children(&packer, ".", error);
}

static void put_whole_file(struct buffer *out, struct span content)
{
    buffer_put_u64(out, content.length);
    if (content.length > 0) {
        buffer_put_u64(out, content.length);
        buffer_put_u64(out, 0);
        buffer_put(out, content);
    }
    buffer_put_u64(out, 0);
}

static bool put_nodes(struct packer *packer, const char *path, const struct tree_node *folder,
                      struct error *error)
{
    for (size_t i = 0; i < folder->entry_count; i++) {
        const struct tree_node *node = folder->entries[i].node;
        AUTO_FREE char *child = join(path, folder->entries[i].name);
        if (strlen(child) >= PATH_MAX)
            return fail(error, ERROR_USAGE, "the path %.80s... is too long", child);
        if (put_if_linked(packer, child, node->number))
            continue;
        put_head(packer->out, child, node->mode, (struct timespec){TREE_TIME, 0});
        if (S_ISREG(node->mode))
            put_whole_file(packer->out, buffer_span(&node->content));
        else if (S_ISLNK(node->mode))
            put_text(packer->out, buffer_span(&node->content));
        else if (!S_ISDIR(node->mode))
            return fail(error, ERROR_USAGE, "%s is not a file, a folder or a link", child);
        else if (!put_nodes(packer, child, node, error))
            return false;
    }
    return true;
}

bool archive_put_tree(struct buffer *out, const struct tree *tree, struct error *error)
{
    AUTO(packer_release) struct packer packer = packer_start(out, -1);
    return put_nodes(&packer, ".", tree->root, error);
}
