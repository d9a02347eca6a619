#include "support/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/descriptor.h"
#include "support/listing.h"
#include "support/text.h"

#define READ_CHUNK (16 * KIB)

bool file_read_fd(int fd, const char *name, size_t limit, struct buffer *out, struct error *error)
{
    for (size_t total = 0; total <= limit;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(out, READ_CHUNK), READ_CHUNK));
        if (got < 0)
            return fail_errno(error, "cannot read %s", name);
        if (got == 0)
            return true;
        buffer_commit(out, (size_t)got);
        total += (size_t)got;
    }
    return fail(error, ERROR_IO, "%s is larger than the limit of %zu bytes", name, limit);
}

bool file_read(const char *path, size_t limit, struct buffer *out, struct error *error)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return fail_errno(error, "cannot open %s", path);
    return file_read_fd(fd, path, limit, out, error);
}

bool file_read_text(const char *path, size_t limit, struct buffer *out, struct error *error)
{
    AUTO_BUFFER struct buffer saved = {0};
    if (!file_read(path, limit, &saved, error))
        return false;
    if (!text_decode(buffer_span(&saved), out, error))
        return fail_within(error, "%s", path);
    return true;
}

bool file_write_fd(int fd, const char *name, struct span bytes, struct error *error)
{
    struct reader unsent = reader_of(bytes);
    while (!reader_done(&unsent)) {
        ssize_t sent = TEMP_FAILURE_RETRY(write(fd, unsent.rest.data, unsent.rest.length));
        if (sent < 0)
            return fail_errno(error, "cannot write %s", name);
        reader_take(&unsent, (size_t)sent);
    }
    return true;
}

static bool give_name(const char *draft, const char *path, enum file_existing existing,
                      struct error *error)
{
    unsigned flags = existing == FILE_KEEP_EXISTING ? RENAME_NOREPLACE : 0;
    if (renameat2(AT_FDCWD, draft, AT_FDCWD, path, flags) == 0)
        return true;
    /* NFS knows no rename flags, but its link refuses an existing name just the same. */
    if (flags && errno == EINVAL && link(draft, path) == 0 && unlink(draft) == 0)
        return true;
    return fail_errno(error, "cannot create %s", path);
}

char *file_folder_of(const char *path)
{
    AUTO_FREE char *scratch = string_copy(path);
    return string_copy(dirname(scratch));
}

bool file_sync_parent(const char *path, struct error *error)
{
    AUTO_FREE char *parent = file_folder_of(path);
    AUTO_FD int folder = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || fsync(folder) < 0)
        return fail_errno(error, "cannot sync the folder of %s", path);
    return true;
}

/* The draft's name is its own, since the file's may already be as long as a name can be. */
static char *name_draft(const char *path)
{
    AUTO_FREE char *parent = file_folder_of(path);
    return string_format("%s/.rvm-draft.%08x%08x", parent, arc4random(), arc4random());
}

static bool fail_to_create(const char *path, struct error *error)
{
    error_set_errno(error, "cannot create %s", path);
    return fail_advising(error, "its folder must exist, and be one that you can write");
}

static bool write_whole(const char *path, struct span bytes, mode_t mode,
                        enum file_existing existing, bool synced, struct error *error)
{
    AUTO_FREE char *draft = name_draft(path);
    AUTO_FD int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return fail_to_create(path, error);
    if (file_write_fd(fd, path, bytes, error) &&
        (!synced || fsync(fd) == 0 || fail_errno(error, "cannot write %s", path)) &&
        give_name(draft, path, existing, error))
        return true;
    unlink(draft);
    return false;
}

bool file_publish(const char *path, struct span bytes, mode_t mode, enum file_existing existing,
                  struct error *error)
{
    return write_whole(path, bytes, mode, existing, true, error) && file_sync_parent(path, error);
}

bool file_publish_filled(const char *path, file_filler *fill, const void *context, mode_t mode,
                         enum file_existing existing, struct error *error)
{
    AUTO_FREE char *draft = name_draft(path);
    AUTO_FREE char *parent = file_folder_of(path);
    AUTO_FD int fd = open(parent, O_RDWR | O_TMPFILE | O_CLOEXEC, mode);
    bool is_nameless = fd >= 0;
    if (!is_nameless)
        fd = open(draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return fail_to_create(path, error);
    if (fill(fd, context, error) &&
        (fsync(fd) == 0 || fail_errno(error, "cannot write %s", path)) &&
        (!is_nameless ||
         linkat(AT_FDCWD, descriptor_path(fd).text, AT_FDCWD, draft, AT_SYMLINK_FOLLOW) == 0 ||
         fail_errno(error, "cannot create %s", path)) &&
        give_name(draft, path, existing, error))
        return file_sync_parent(path, error);
    unlink(draft);
    return false;
}

bool file_replace_unsynced(const char *path, struct span bytes, mode_t mode, struct error *error)
{
    return write_whole(path, bytes, mode, FILE_REPLACE_EXISTING, false, error);
}

static bool make_folder(const char *path, mode_t mode)
{
    struct stat status;
    if (mkdir(path, mode) == 0)
        return true;
    if (errno != EEXIST || stat(path, &status) < 0)
        return false;
    errno = ENOTDIR;
    return S_ISDIR(status.st_mode);
}

bool file_make_folders(const char *path, mode_t mode, struct error *error)
{
    if (make_folder(path, mode))
        return true;
    if (errno == ENOENT && *path) {
        AUTO_FREE char *prefix = string_copy(path);
        for (size_t i = 1; prefix[i]; i++) {
            if (prefix[i] != '/')
                continue;
            prefix[i] = '\0';
            if (!make_folder(prefix, mode))
                return fail_errno(error, "cannot make the folder %s", prefix);
            prefix[i] = '/';
        }
        if (make_folder(path, mode))
            return true;
    }
    return fail_errno(error, "cannot make the folder %s", path);
}

bool file_make_lasting_folders(const char *path, mode_t mode, struct error *error)
{
    if (access(path, F_OK) == 0 || errno != ENOENT || !*path)
        return file_make_folders(path, mode, error);
    AUTO_FREE char *parent = file_folder_of(path);
    return file_make_lasting_folders(parent, mode, error) && file_make_folders(path, mode, error) &&
           file_sync_parent(path, error);
}

/* By descriptors, since a whole path may be too long. */
static bool remove_at(int parent, const char *name, const char *path, struct error *error)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    if (errno != EISDIR)
        return fail_errno(error, "cannot remove %s", path);
    (void)!fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW); /* or the next step says why */
    AUTO_FD int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_LISTING struct listing listing = {0};
    if (folder < 0)
        return fail_errno(error, "cannot remove %s", path);
    if (!listing_read(&listing, folder, ".", path, error))
        return false;
    for (size_t i = 0; i < listing.count; i++) {
        if (!remove_at(folder, listing.entries[i]->d_name, path, error))
            return false;
    }
    return unlinkat(parent, name, AT_REMOVEDIR) == 0 || fail_errno(error, "cannot remove %s", path);
}

bool file_remove_tree(const char *path, struct error *error)
{
    return remove_at(AT_FDCWD, path, path, error);
}

static bool has_name(int fd, int folder, const char *path)
{
    struct stat opened;
    struct stat named;
    return fstat(fd, &opened) == 0 && fstatat(folder, path, &named, 0) == 0 &&
           opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

bool file_is_at(int fd, const char *path)
{
    return has_name(fd, AT_FDCWD, path);
}

int file_lock_current(int folder, const char *path, int flags, mode_t mode, int operation)
{
    for (;;) {
        AUTO_FD int fd = openat(folder, path, flags | O_CLOEXEC, mode);
        if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, operation)) < 0)
            return -1;
        if (has_name(fd, folder, path))
            return fd_take(&fd);
    }
}

int file_lock(const char *path, struct error *error)
{
    int lock = file_lock_current(AT_FDCWD, path, O_RDWR | O_CREAT, S_IRUSR | S_IWUSR, LOCK_EX);
    if (lock < 0)
        error_set_errno(error, "cannot lock %s", path);
    return lock;
}
