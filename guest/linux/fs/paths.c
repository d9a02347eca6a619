#include "guest/linux/fs/paths.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#define FOLDER_MODE 0755

static int own_descriptors;

void paths_open(void)
{
    own_descriptors = MUST(open("/proc/self/fd", O_PATH | O_CLOEXEC));
}

int path_reopen(int fd, int flags)
{
    AUTO_FREE char *name = string_format("%d", fd);
    return openat(own_descriptors, name, flags | O_CLOEXEC);
}

bool path_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

int path_make_parents(const char *path)
{
    AUTO_FREE char *copy = string_copy(path);
    return path_make_folders(dirname(copy));
}

int path_make_folders(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    if (errno != ENOENT)
        return errno;
    int error = path_make_parents(path) ?: errno_of(mkdir(path, FOLDER_MODE));
    return error == EEXIST && path_is_folder(path) ? 0 : error;
}

DIR *listing_open(int parent, const char *name)
{
    AUTO_FD int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (listing)
        fd_take(&fd);
    return listing;
}

const struct dirent *listing_next(DIR *listing)
{
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry;
    }
    return NULL;
}

void listing_close(DIR **listing)
{
    if (*listing)
        closedir(*listing);
    *listing = NULL;
}
