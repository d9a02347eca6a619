/*
 * Preloaded into rvm, it makes the host seem to fail, for that process alone. Links in the folder
 * $FAULTS say how, and may change while it runs:
 *
 *   stepped   seconds by which the calendar has been set forward, or back
 *   passed    seconds that have passed besides, which the time since the boot shows too
 *   unsynced  a part of a path: no file that has it in its own can be synced
 */
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Each is a symbolic link to its value, which is read in one step and without a descriptor. */
static bool read_link(const char *folder, const char *name, char value[PATH_MAX])
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int saved = errno;
    ssize_t length = readlink(path, value, PATH_MAX - 1);
    errno = saved;
    value[length < 0 ? 0 : length] = '\0';
    return length > 0;
}

static long seconds(const char *name)
{
    char value[PATH_MAX];
    read_link(getenv("FAULTS"), name, value);
    return strtol(value, NULL, 10);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    if (clock_id == CLOCK_REALTIME)
        tp->tv_sec += seconds("stepped");
    if (clock_id == CLOCK_REALTIME || clock_id == CLOCK_BOOTTIME)
        tp->tv_sec += seconds("passed");
    return result;
}

static int sync_unless_failing(long call, int fd)
{
    char number[sizeof "-2147483648"];
    char path[PATH_MAX];
    char part[PATH_MAX];
    snprintf(number, sizeof number, "%d", fd);
    if (!read_link(getenv("FAULTS"), "unsynced", part) ||
        !read_link("/proc/self/fd", number, path) || !strstr(path, part))
        return (int)syscall(call, fd);
    errno = EIO;
    return -1;
}

int fsync(int fd)
{
    return sync_unless_failing(SYS_fsync, fd);
}

int fdatasync(int fildes)
{
    return sync_unless_failing(SYS_fdatasync, fildes);
}
