#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "crypto/digest.h"
#include "guard/setup/job.h"
#include "support/file.h"
#include "support/home.h"
#include "support/stored.h"

#define RECORDS "hooks/setup"
#define RECORD_VERSION 1
#define PRIVATE_MODE (S_IRUSR | S_IWUSR)

/* By the file, since a user may keep several folders for one host. */
static char *record_path(const struct wiring_job *job, struct error *error)
{
    struct digest digest = digest_of(span_of_string(job->path));
    AUTO_FREE char *name =
        string_format(RECORDS "/%s-%.16s.json", job->host->name, digest_hex(&digest).text);
    return home_path(name, error);
}

static cJSON *read_record(const struct wiring_job *job)
{
    struct error unknown;
    AUTO_FREE char *path = record_path(job, &unknown);
    AUTO_JSON cJSON *record = path ? json_read_file(path, MIB, &unknown) : NULL;
    return stored_has_version(record, RECORD_VERSION) ? TAKE(record) : json_new_object();
}

bool wiring_prepare(struct wiring_job *job, const char *folder, struct error *error)
{
    uint64_t missing = 0;
    AUTO_FREE char *scratch = string_copy(folder);
    for (char *each = scratch; access(each, F_OK) < 0 && errno == ENOENT; each = dirname(each))
        missing++;
    json_add_integer(job->record, "version", RECORD_VERSION);
    json_add_string(job->record, "path", job->path);
    json_add_u64(job->record, "new_folders", missing);
    AUTO_FREE char *path = record_path(job, error);
    return path && json_write_file(path, job->record, error) &&
           file_make_folders(folder, S_IRWXU, error);
}

void wiring_tidy(const struct wiring_job *job, const char *folder)
{
    uint64_t count;
    if (!json_get_u64(job->record, "new_folders", &count))
        return;
    AUTO_FREE char *scratch = string_copy(folder);
    for (char *each = scratch; count > 0 && rmdir(each) == 0; each = dirname(each))
        count--;
    struct error unknown;
    AUTO_FREE char *path = record_path(job, &unknown);
    if (path)
        unlink(path);
}

struct replacement {
    const char *path;
    struct span bytes;
    struct stat status;
};

static bool fill(int fd, const void *context, struct error *error)
{
    const struct replacement *file = context;
    if (fchown(fd, file->status.st_uid, file->status.st_gid) < 0 ||
        fchmod(fd, file->status.st_mode & ALLPERMS) < 0)
        return fail_errno(error, "cannot keep the owner and mode of %s", file->path);
    return file_write_fd(fd, file->path, file->bytes, error);
}

static bool overwrite(const struct replacement *file, struct error *error)
{
    AUTO_FD int fd = open(file->path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || (errno = posix_fallocate(fd, 0, (off_t)file->bytes.length + 1)) != 0)
        return fail_errno(error, "cannot write %s", file->path);
    return file_write_fd(fd, file->path, file->bytes, error) &&
           ((ftruncate(fd, (off_t)file->bytes.length) == 0 && fsync(fd) == 0) ||
            fail_errno(error, "cannot write %s", file->path));
}

bool wiring_write(const char *path, struct span bytes, struct error *error)
{
    struct replacement file = {.bytes = bytes};
    if (lstat(path, &file.status) < 0)
        return file_publish(path, bytes, PRIVATE_MODE, FILE_KEEP_EXISTING, error);
    AUTO_FREE char *real = realpath(path, NULL);
    file.path = real;
    if (!real || stat(real, &file.status) < 0)
        return fail_errno(error, "cannot follow the link %s", path);
    if (access(real, W_OK) < 0)
        return fail_errno(error, "cannot write %s", real);
    return file.status.st_nlink > 1
               ? overwrite(&file, error)
               : file_publish_filled(real, fill, &file, PRIVATE_MODE, FILE_REPLACE_EXISTING, error);
}

/* An agent that a desktop starts has none of the variables of the shell that ran setup. */
static char *chosen_home(struct error *error)
{
    AUTO_FREE char *home = home_path("", error);
    AUTO_FREE char *here = getcwd(NULL, 0);
    return home && *home != '/' && here ? string_format("%s/%s", here, home) : TAKE(home);
}

static bool is_set(const char *variable)
{
    return *(getenv(variable) ?: "") != '\0';
}

static int take_turn(struct error *error)
{
    AUTO_FREE char *folder = home_prepare(RECORDS, error);
    if (!folder || !file_make_folders(folder, S_IRWXU, error))
        return -1;
    AUTO_FREE char *path = string_format("%s/lock", folder);
    return file_lock(path, error);
}

static bool run_job(struct wiring_job *job, struct error *error)
{
    AUTO_FD int lock = job->order == WIRING_LOOK ? -1 : take_turn(error);
    if (job->order != WIRING_LOOK && lock < 0)
        return false;
    job->record = job->order == WIRING_REMOVE ? read_record(job) : json_new_object();
    return job->host->wiring == WIRING_PLUGIN ? wiring_do_plugin(job, error)
                                              : wiring_do_settings(job, error);
}

bool wiring_apply(const struct host *host, enum wiring_order order, enum wiring_state *found,
                  struct error *error)
{
    AUTO_FREE char *path = host_path(host, host->file, error);
    AUTO_FREE char *program = path ? home_companion("rvm", error) : NULL;
    AUTO_FREE char *home = program ? chosen_home(error) : NULL;
    if (!home)
        return false;
    struct wiring_job job = {.host = host, .order = order, .path = path};
    const char *words[] = {program, "hook", host->name, "--home", home};
    size_t count = COUNT_OF(words) - (is_set("RVM_HOME") || is_set("XDG_STATE_HOME") ? 0 : 2);
    job.words = (struct string_list){words, count};
    bool ok = run_job(&job, error);
    json_release(&job.record);
    *found = job.found;
    return ok;
}

bool wiring_is_current(const struct host *host)
{
    enum wiring_state state;
    struct error unreadable;
    return wiring_apply(host, WIRING_LOOK, &state, &unreadable) && state == WIRING_CURRENT;
}
