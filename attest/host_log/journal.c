#include "attest/host_log/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "attest/host_log/entry.h"
#include "support/file.h"
#include "support/home.h"

#define JOURNAL_FILE "log.journal"

bool journal_add(const cJSON *entry, struct error *error)
{
    /* The first newline ends whatever a full disk left of an earlier entry. */
    AUTO_BUFFER struct buffer line = {0};
    buffer_put_u8(&line, '\n');
    host_entry_put(&line, entry);
    buffer_put_u8(&line, '\n');

    AUTO_FREE char *path = home_path(JOURNAL_FILE, error);
    if (!path)
        return false;
    /* A shared lock, which journal_take waits for. */
    AUTO_FD int fd = file_lock_current(AT_FDCWD, path, O_WRONLY | O_APPEND | O_CREAT,
                                       S_IRUSR | S_IWUSR, LOCK_SH);
    if (fd < 0)
        return fail_errno(error, "cannot open the journal of this host's log, %s", path);
    /* A second write could land after another run's entry, so a short one is a failure. */
    errno = ENOSPC;
    return write(fd, line.data, line.length) == (ssize_t)line.length ||
           fail_errno(error, "cannot add to the journal of this host's log, %s", path);
}

bool journal_take(const char *path, struct error *error)
{
    AUTO_FREE char *journal = home_path(JOURNAL_FILE, error);
    if (!journal)
        return false;
    if (access(path, F_OK) < 0 && rename(journal, path) < 0)
        return errno == ENOENT || fail_errno(error, "cannot rename %s", journal);
    AUTO_FD int taken = file_lock(path, error);
    return taken >= 0 && (fsync(taken) == 0 || fail_errno(error, "cannot sync %s", path)) &&
           file_sync_parent(path, error);
}

bool journal_is_read_only(void)
{
    struct error unused;
    AUTO_FREE char *home = home_path("", &unused);
    return home && access(home, W_OK) < 0 && (errno == EROFS || errno == EACCES);
}
