/* What the fs_ programs share. Each works in the empty folder that its first argument names. */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "tests/guest/programs/report.h"

/* Prints a call with its result, or with the name of its errno. */
#define CHECK(call) check(#call, (errno = 0, (long)(call)))
/* The same for a call that gives a descriptor, which is closed. */
#define CHECK_OPEN(call) check(#call, closed((errno = 0, (call))))

static inline const char *errno_name(int code)
{
#define NAME(name) [name] = #name
    static const char *const names[] = {
        NAME(EPERM),  NAME(ENOENT),  NAME(ENXIO),   NAME(EBADF),        NAME(EAGAIN),
        NAME(EACCES), NAME(EFAULT),  NAME(EBUSY),   NAME(EEXIST),       NAME(EXDEV),
        NAME(ENODEV), NAME(ENOTDIR), NAME(EISDIR),  NAME(EINVAL),       NAME(EMFILE),
        NAME(ENOTTY), NAME(EFBIG),   NAME(ENOSPC),  NAME(ESPIPE),       NAME(ERANGE),
        NAME(ELOOP),  NAME(EINTR),   NAME(EDEADLK), NAME(ENAMETOOLONG), NAME(ENOTEMPTY),
    };
#undef NAME
    return (size_t)code < sizeof names / sizeof *names && names[code] ? names[code]
                                                                      : strerror(code);
}

static inline void check(const char *text, long value)
{
    if (value == -1)
        dprintf(STDOUT_FILENO, "%s: %s\n", text, errno_name(errno));
    else
        dprintf(STDOUT_FILENO, "%s = %ld\n", text, value);
}

static inline int closed(int fd)
{
    return fd < 0 ? fd : close(fd);
}

static inline void enter_scratch(char **argv)
{
    umask(022);
    if (!argv[1] || chdir(argv[1]) != 0)
        exit(2);
}

static inline void put_file(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    if (fd < 0 || write(fd, text, strlen(text)) < 0 || close(fd) != 0)
        check(path, -1);
}

static inline void show_bytes(const char *label, const char *bytes, long length)
{
    char shown[256] = {0};

    for (long i = 0; i < length && i < (long)sizeof shown - 1; i++)
        shown[i] = (char)(bytes[i] ? bytes[i] : '~');
    dprintf(STDOUT_FILENO, "%s: \"%s\" %s\n", label, shown, length < 0 ? errno_name(errno) : "");
}

static inline void show_file(const char *path)
{
    char bytes[256];
    int fd = open(path, O_RDONLY);

    show_bytes(path, bytes, fd < 0 ? -1 : read(fd, bytes, sizeof bytes));
    closed(fd);
}

/* Zeroed, if the call fails. */
static inline struct stat status_at(const char *path)
{
    struct stat status = {0};
    lstat(path, &status);
    return status;
}

static inline struct stat status_by(int fd)
{
    struct stat status = {0};
    fstat(fd, &status);
    return status;
}
