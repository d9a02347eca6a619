#include "broker/process/executable.h"

#include <fcntl.h>
#include <unistd.h>

#include "broker/process/variables.h"

/* About half a millisecond's work. */
#define SLICE (512 * KIB)

static char *find(const char *name, struct error *error)
{
    if (strchr(name, '/'))
        return string_copy(name);
    struct reader folders = reader_of(span_of_string(SYSTEM_PATH));
    while (!reader_done(&folders)) {
        struct span folder = reader_until(&folders, ':');
        AUTO_FREE char *path = string_format("%.*s/%s", (int)folder.length, folder.data, name);
        if (access(path, X_OK) == 0)
            return TAKE(path);
    }
    error_set(error, ERROR_NOT_FOUND,
              "there is no program '%s' in " SYSTEM_PATH "; install it, or give its whole path in "
              "the config",
              name);
    return NULL;
}

static bool begin_pass(struct executable *executable)
{
    hasher_start(&executable->hasher);
    executable->hashed_bytes = 0;
    executable->is_hashing = true;
    return fstat(executable->fd, &executable->hashed_as) == 0;
}

static bool hash_slice(struct executable *executable)
{
    AUTO_FREE uint8_t *slice = memory_resize(NULL, SLICE, 1);
    ssize_t count = pread(executable->fd, slice, SLICE, executable->hashed_bytes);
    if (count < 0)
        return false;
    struct span bytes = span_of(slice, (size_t)count);
    if (executable->hashed_bytes == 0)
        executable->is_script = span_starts_with(bytes, "#!");
    hasher_add(&executable->hasher, bytes);
    executable->hashed_bytes += count;
    executable->is_hashing = count > 0;
    return true;
}

bool executable_open(struct executable *executable, const char *name, struct error *error)
{
    *executable = (struct executable){.path = find(name, error), .fd = -1};
    const char *path = executable->path;
    if (!path)
        return false;
    executable->fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (executable->fd < 0 || !begin_pass(executable))
        return fail_errno(error, "cannot open the program %s", path);
    if (!S_ISREG(executable->hashed_as.st_mode) || access(path, X_OK) < 0)
        return fail(error, ERROR_CONFIG,
                    "%s is not an executable file; name a program, or use chmod +x", path);
    while (executable->is_hashing) {
        if (!hash_slice(executable))
            return fail_errno(error, "cannot read the program %s", path);
    }
    executable->sha256 = hasher_digest(&executable->hasher);
    return true;
}

void executable_close(struct executable *executable)
{
    if (executable->path)
        fd_release(&executable->fd);
    memory_release(&executable->path);
}

/* Whoever writes to a file can put its mtime back, but not its ctime. */
bool executable_is_untouched(int fd, const struct stat *then)
{
    struct stat now;
    return fstat(fd, &now) == 0 && now.st_size == then->st_size &&
           now.st_ctim.tv_sec == then->st_ctim.tv_sec &&
           now.st_ctim.tv_nsec == then->st_ctim.tv_nsec;
}

/* An upgrade that replaces the file moves the old one's ctime too, and must not stop a long run. */
enum executable_state executable_check(struct executable *executable)
{
    if (executable->has_changed)
        return EXECUTABLE_CHANGED;
    if (executable->is_hashing) {
        executable->has_changed = !hash_slice(executable);
        struct digest found = hasher_digest(&executable->hasher);
        if (!executable->is_hashing && !digest_equal(&found, &executable->sha256))
            executable->has_changed = true;
    } else if (executable_is_untouched(executable->fd, &executable->hashed_as)) {
        return EXECUTABLE_SAME;
    } else {
        executable->has_changed = !begin_pass(executable);
    }
    return EXECUTABLE_PENDING;
}
