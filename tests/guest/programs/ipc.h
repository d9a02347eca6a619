/* What the ipc programs share. */
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "tests/guest/programs/report.h"

#define BULK_SIZE (8 << 20)
/* Long enough that it never passes, and short enough to end a test that would hang. */
#define PATIENCE_MS 20000

static char bytes[1 << 17];

static inline void section(const char *title)
{
    dprintf(STDOUT_FILENO, "# %s\n", title);
}

/* Every poll bit that is true of `fd` now. */
static inline int events(int fd)
{
    struct pollfd entry = {fd, POLLIN | POLLOUT | POLLPRI | POLLRDHUP, 0};
    return poll(&entry, 1, 0) < 0 ? -1 : entry.revents;
}

/* The same, once one of `wanted` is. Linux may finish loopback traffic after the call returns. */
static inline int events_after(int fd, short wanted)
{
    poll(&(struct pollfd){fd, wanted, 0}, 1, PATIENCE_MS);
    return events(fd);
}

static inline int unread(int fd)
{
    int count;
    return ioctl(fd, FIONREAD, &count) < 0 ? -1 : count;
}

static inline int option(int fd, int level, int name)
{
    int value;
    return getsockopt(fd, level, name, &value, &(socklen_t){sizeof value}) < 0 ? -1 : value;
}

static inline int set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value);
}

static inline void close_both(const int fds[2])
{
    close(fds[0]);
    close(fds[1]);
}

/* Writes to a file that does not block until it is full, and says how much it took. */
static inline long fill(int fd)
{
    long total = 0;
    for (long count; (count = write(fd, bytes, PAGE)) > 0;)
        total += count;
    return total;
}

static inline long drain(int fd)
{
    long total = 0;
    for (long count; (count = read(fd, bytes, sizeof bytes)) > 0;)
        total += count;
    return total;
}

/* Whether SIGPIPE, which must be blocked, was raised since the last call. */
static inline int took_sigpipe(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    return sigtimedwait(&set, NULL, &(struct timespec){0}) == SIGPIPE;
}

static inline char pattern_at(long offset)
{
    return (char)(offset % 251);
}

/* Writes BULK_SIZE bytes of a pattern, in pieces of many sizes. 0 if all went. */
static inline int write_pattern(int to)
{
    for (long sent = 0, size = 1; sent < BULK_SIZE; size = size * 7 % (long)sizeof bytes) {
        long count = size < BULK_SIZE - sent ? size : BULK_SIZE - sent;
        for (long i = 0; i < count; i++)
            bytes[i] = pattern_at(sent + i);
        if (write(to, bytes, count) != count)
            return 1;
        sent += count;
    }
    return 0;
}

/* Reads to the end, and says how much of the pattern came. */
static inline long count_intact(int from)
{
    long intact = 0;
    for (long count, size = 1; (count = read(from, bytes, size)) > 0; size = size * 5 % 70001) {
        for (long i = 0; i < count && bytes[i] == pattern_at(intact); i++)
            intact++;
    }
    return intact;
}

/* A child writes the pattern. Returns how much came intact. Closes both. */
static inline long carry_bulk(int from, int to)
{
    pid_t child = fork();
    if (child == 0) {
        close(from);
        _exit(write_pattern(to));
    }
    close(to);
    long intact = count_intact(from);
    close(from);
    return status_of(child) == 0 ? intact : -1;
}

/* Enters the scratch folder, and blocks SIGPIPE. */
static inline void begin(int argc, char **argv)
{
    if (argc != 2 || chdir(argv[1]) < 0)
        exit(2);
    mask(SIG_BLOCK, SIGPIPE);
    alarm(60);
}
