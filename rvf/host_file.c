#include "rvf/host_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define PIECE (256 * KIB)

struct host_file *host_file_new(const char *path, const struct stat *status)
{
    size_t path_size = strlen(path) + 1;
    struct host_file *file = memory_new(1, sizeof *file + path_size);
    *file = (struct host_file){.device = status->st_dev,
                               .inode = status->st_ino,
                               .size = (uint64_t)status->st_size,
                               .modified = status->st_mtim};
    memcpy(file->path, path, path_size);
    return file;
}

static bool fail_changed(const char *name, struct error *error)
{
    return fail(error, ERROR_IO, "%s changed while it was packed; try again", name);
}

bool host_file_pour_fd(int fd, const char *name, uint64_t length, struct sink sink,
                       struct error *error)
{
    AUTO_FREE uint8_t *room = memory_resize(NULL, PIECE, 1);
    for (uint64_t done = 0; done < length;) {
        ssize_t got =
            TEMP_FAILURE_RETRY(pread(fd, room, size_min(PIECE, length - done), (off_t)done));
        if (got < 0)
            return fail_errno(error, "cannot read %s", name);
        if (got == 0)
            return fail_changed(name, error);
        if (!sink_put(sink, span_of(room, (size_t)got), error))
            return false;
        done += (uint64_t)got;
    }
    return true;
}

static bool check_unchanged(const struct host_file *file, int fd, struct error *error)
{
    struct stat now;
    if (fd < 0 || fstat(fd, &now) < 0)
        return fail_errno(error, "cannot read %s", file->path);
    return (now.st_dev == file->device && now.st_ino == file->inode &&
            (uint64_t)now.st_size == file->size && now.st_mtim.tv_sec == file->modified.tv_sec &&
            now.st_mtim.tv_nsec == file->modified.tv_nsec) ||
           fail_changed(file->path, error);
}

bool host_file_pour(const struct host_file *file, struct sink sink, struct error *error)
{
    AUTO_FD int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    return check_unchanged(file, fd, error) &&
           host_file_pour_fd(fd, file->path, file->size, sink, error) &&
           check_unchanged(file, fd, error);
}
