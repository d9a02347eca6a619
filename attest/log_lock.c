#include "attest/log_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "attest/folder.h"

/* Each lock is on one byte, and belongs to the open file, not to the process. */
static struct flock range_of(enum log_lock lock, short type)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = lock, .l_len = 1};
}

bool log_lock_take(int log, enum log_lock lock)
{
    struct flock range = range_of(lock, F_WRLCK);
    return TEMP_FAILURE_RETRY(fcntl(log, F_OFD_SETLKW, &range)) == 0;
}

void log_lock_share(int log, enum log_lock lock)
{
    struct flock range = range_of(lock, F_RDLCK);
    TEMP_FAILURE_RETRY(fcntl(log, F_OFD_SETLKW, &range));
}

void log_lock_drop(int log, enum log_lock lock)
{
    struct flock range = range_of(lock, F_UNLCK);
    fcntl(log, F_OFD_SETLK, &range);
}

bool log_is_running(const char *folder)
{
    struct error unreadable;
    AUTO_FD int log = folder_open(folder, WITNESS_RECEIPTS_FILE, O_RDONLY, &unreadable);
    struct flock range = range_of(LOG_LOCK_RUN, F_RDLCK);
    return log >= 0 && fcntl(log, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}
