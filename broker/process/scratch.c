#include "broker/process/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/descriptor.h"
#include "support/file.h"
#include "support/home.h"

#define FOLDER_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

int scratch_make(char **path, struct error *error)
{
    AUTO_FREE char *parent = home_prepare("scratch", error);
    if (!parent || !file_make_folders(parent, S_IRWXU, error))
        return -1;
    AUTO_FREE char *name = string_format("%s/XXXXXX", parent);
    AUTO_FD int scratch = mkdtemp(name) ? open(name, FOLDER_FLAGS) : -1;
    if (scratch >= 0 && mkdirat(scratch, SCRATCH_HOME, S_IRWXU) == 0 &&
        mkdirat(scratch, SCRATCH_TMP, S_IRWXU) == 0)
        *path = realpath(name, NULL);
    if (*path)
        return fd_take(&scratch);
    error_set_errno(error, "cannot make a scratch folder in %s", parent);
    scratch_remove(scratch);
    return -1;
}

enum sweep {
    SWEEP_EMPTIED,
    SWEEP_DESCEND,
    SWEEP_STUCK,
};

static void stream_release(DIR **stream)
{
    if (*stream)
        closedir(*stream);
}

/* Removes what it can of `folder`, up to the first folder in it that is not empty: `next`. */
static enum sweep sweep(int folder, int *next)
{
    struct descriptor_path path = descriptor_path(folder);
    AUTO(stream_release) DIR *stream = chmod(path.text, S_IRWXU) == 0 ? opendir(path.text) : NULL;
    if (!stream)
        return SWEEP_STUCK;
    for (const struct dirent *entry = readdir(stream); entry; entry = readdir(stream)) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || unlinkat(folder, name, 0) == 0 ||
            unlinkat(folder, name, AT_REMOVEDIR) == 0)
            continue;
        if (errno != ENOTEMPTY)
            return SWEEP_STUCK;
        *next = openat(folder, name, FOLDER_FLAGS);
        return SWEEP_DESCEND;
    }
    return SWEEP_EMPTIED;
}

/* One descriptor at a time, since the program chose how deep the tree is. */
void scratch_remove(int scratch)
{
    AUTO_FD int folder = fcntl(scratch, F_DUPFD_CLOEXEC, 0);
    size_t depth = 0;
    while (folder >= 0) {
        int next = -1;
        enum sweep outcome = sweep(folder, &next);
        if (outcome == SWEEP_DESCEND) {
            depth++;
        } else if (outcome == SWEEP_EMPTIED && depth > 0) {
            depth--;
            next = openat(folder, "..", FOLDER_FLAGS);
        }
        fd_release(&folder);
        folder = next;
    }
    AUTO_FREE char *path = realpath(descriptor_path(scratch).text, NULL);
    if (path)
        rmdir(path);
}
