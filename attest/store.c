#include "attest/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "attest/folder.h"
#include "attest/log_lock.h"
#include "attest/syncer.h"
#include "support/file.h"

#define FOLDER_MODE 0700
#define FILE_MODE 0644
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
#define NEW_FILE_FLAGS (O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC)

static bool refuse_used_folder(const char *path, struct error *error)
{
    return fail(error, ERROR_USAGE,
                "the evidence folder %s is not empty; give each run a new or empty one", path);
}

static bool check_empty(const char *path, struct error *error)
{
    DIR *folder = opendir(path);
    if (!folder)
        return fail_errno(error, "cannot use %s as the evidence folder", path);
    const struct dirent *entry;
    do {
        entry = readdir(folder);
    } while (entry && (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..")));
    bool empty = entry == NULL;
    closedir(folder);
    return empty || refuse_used_folder(path, error);
}

static bool make_empty_folder(const char *path, struct error *error)
{
    if (mkdir(path, FOLDER_MODE) == 0)
        return true;
    if (!file_make_folders(path, FOLDER_MODE, error))
        return fail_advising(error, "give --evidence a folder that you can write");
    return check_empty(path, error);
}

/* A folder that we may not read cannot be synced; its entry is then the filesystem's to commit. */
static void sync_folder_later(struct store *store, const char *name)
{
    int folder = openat(store->folder, name, FOLDER_FLAGS);
    if (folder >= 0)
        syncer_adopt(store->syncer, folder);
}

bool store_open(struct store *store, const char *path, struct error *error)
{
    *store = (struct store){.path = string_copy(path), .folder = -1, .log = -1};
    if (!make_empty_folder(path, error))
        return false;
    store->folder = open(path, FOLDER_FLAGS);
    if (store->folder < 0)
        return fail_errno(error, "cannot open the evidence folder %s", path);
    store->log = openat(store->folder, WITNESS_RECEIPTS_FILE, NEW_FILE_FLAGS, FILE_MODE);
    if (store->log < 0 && errno == EEXIST)
        return refuse_used_folder(path, error);
    if (store->log < 0)
        return fail_errno(error, "cannot write in the evidence folder %s", path);
    /* Where a filesystem has no locks, a verifier only loses a hint. */
    log_lock_take(store->log, LOG_LOCK_RUN);
    store->syncer = syncer_new(store->log);
    sync_folder_later(store, ".");
    sync_folder_later(store, "..");
    return true;
}

bool store_reopen(struct store *store, const char *path, uint64_t log_size, struct error *error)
{
    *store = (struct store){.path = string_copy(path), .log = -1, .log_size = log_size};
    store->folder = open(path, FOLDER_FLAGS);
    if (store->folder >= 0)
        store->log = openat(store->folder, WITNESS_RECEIPTS_FILE, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (store->log < 0 || ftruncate(store->log, (off_t)log_size) < 0 ||
        (unlinkat(store->folder, WITNESS_DRAFT_FILE, 0) < 0 && errno != ENOENT))
        return fail_errno(error, "cannot write in the evidence folder %s", path);
    store->syncer = syncer_new(store->log);
    int report = openat(store->folder, WITNESS_REPORT_FILE, O_RDONLY | O_CLOEXEC);
    if (report >= 0)
        syncer_adopt(store->syncer, report);
    sync_folder_later(store, "..");
    return true;
}

void store_close(struct store *store)
{
    syncer_release(&store->syncer);
    fd_release(&store->log);
    fd_release(&store->folder);
    memory_release(&store->path);
}

static const char *advice_for(int code)
{
    if (code == ENOSPC || code == EDQUOT)
        return "free some space there, or give --evidence a folder on another disk";
    if (code == ENOENT)
        return "the folder has been removed; leave it in place until the run has ended";
    return "give --evidence another folder";
}

static bool fail_for_good(struct store *store, struct error *error)
{
    error_prefix(error, "the evidence in %s cannot be kept", store->path);
    error_advise(error, "%s", advice_for(error->system_code));
    store->failure = *error;
    store->failed = true;
    return false;
}

static bool check_health(struct store *store, struct error *error)
{
    if (store->failed) {
        *error = store->failure;
        return false;
    }
    errno = syncer_failure(store->syncer);
    if (errno == 0)
        return true;
    error_set_errno(error, "cannot sync " WITNESS_RECEIPTS_FILE);
    return fail_for_good(store, error);
}

static bool write_line(struct store *store, struct span line, struct error *error)
{
    if (!check_health(store, error))
        return false;
    if (file_write_fd(store->log, WITNESS_RECEIPTS_FILE, line, error)) {
        store->log_size += line.length;
        return true;
    }
    if (ftruncate(store->log, (off_t)store->log_size) < 0)
        error_advise(error, "its last line may be torn");
    return fail_for_good(store, error);
}

bool store_append(struct store *store, struct span line, bool wait, struct error *error)
{
    if (!write_line(store, line, error))
        return false;
    if (wait)
        syncer_wait(store->syncer, true);
    else
        syncer_schedule(store->syncer);
    return check_health(store, error);
}

bool store_sync(struct store *store, struct error *error)
{
    syncer_wait(store->syncer, false);
    return check_health(store, error);
}

/* Returns the open file, or -1 and leaves none. */
static int write_new_file(struct store *store, const char *name, struct span bytes,
                          struct error *error)
{
    AUTO_FD int fd = openat(store->folder, name, NEW_FILE_FLAGS, FILE_MODE);
    if (fd < 0) {
        error_set_errno(error, "cannot create %s", name);
        return -1;
    }
    if (!file_write_fd(fd, name, bytes, error)) {
        unlinkat(store->folder, name, 0);
        return -1;
    }
    return fd_take(&fd);
}

bool store_add_vouched(struct store *store, const char *name, struct span bytes,
                       struct error *error)
{
    if (!check_health(store, error))
        return false;
    int fd = write_new_file(store, name, bytes, error);
    if (fd < 0)
        return fail_for_good(store, error);
    syncer_adopt(store->syncer, fd);
    return true;
}

bool store_add_note(struct store *store, const char *name, struct span bytes, struct error *error)
{
    if (!check_health(store, error))
        return false;
    for (struct reader parts = reader_of(span_of_string(name));;) {
        struct span part = reader_until(&parts, '/');
        if (part.length == 0 || span_is(part, ".."))
            return fail(error, ERROR_USAGE, "'%s' cannot name a file in the evidence folder", name);
        if (reader_done(&parts))
            break;
        AUTO_FREE char *folder = span_to_string(span_of(name, strlen(name) - parts.rest.length));
        if (mkdirat(store->folder, folder, FOLDER_MODE) < 0 && errno != EEXIST)
            return fail_errno(error, "cannot make the folder %s/%s", store->path, folder);
    }
    AUTO_FD int fd = write_new_file(store, name, bytes, error);
    return fd >= 0 || fail_within(error, "the evidence folder %s", store->path);
}

/*
 * A checkpoint that outlived its receipts in a power cut would look like tampering. So it is synced
 * with them under a draft name, and renamed after. Should the cut undo the rename, nothing is lost.
 */
bool store_finish(struct store *store, struct span line, struct span checkpoint,
                  struct error *error)
{
    if (!write_line(store, line, error))
        return false;
    bool drafted = store_add_vouched(store, WITNESS_DRAFT_FILE, checkpoint, error);
    sync_folder_later(store, ".");
    syncer_wait(store->syncer, true);
    if (!drafted || !check_health(store, error))
        return false;
    if (renameat(store->folder, WITNESS_DRAFT_FILE, store->folder, WITNESS_CHECKPOINT_FILE) == 0)
        return true;
    error_set_errno(error, "cannot create " WITNESS_CHECKPOINT_FILE);
    return fail_for_good(store, error);
}
