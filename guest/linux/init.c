#include "guest/linux/init.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "support/clock.h"

struct loop loop;

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = string_format_list(format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "init: %s\n", text);
    _exit(1);
}

int must(int result, const char *call)
{
    if (result < 0)
        die("%s: %s", call, strerror(errno));
    return result;
}

void watch_for(struct watch *watch, uint32_t events)
{
    struct error error;
    if (watch->fd >= 0 && !loop_watch(&loop, watch, events, &error))
        die("%s", error.text);
}

void watch_close(struct watch *watch)
{
    loop_unwatch(&loop, watch);
    fd_release(&watch->fd);
}

int setting_write(int folder, const char *name, const char *value)
{
    AUTO_FD int fd = openat(folder, name, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? errno : errno_of(write(fd, value, strlen(value)));
}

bool write_some(int fd, struct buffer *unsent)
{
    while (unsent->length) {
        ssize_t count = write(fd, unsent->data, unsent->length);
        if (count < 0)
            return errno == EAGAIN;
        buffer_drop_front(unsent, (size_t)count);
    }
    return true;
}

bool read_all(int fd, void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = read(fd, (uint8_t *)bytes + done, length - done);
        if (count == 0 || (count < 0 && errno != EINTR))
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

bool write_all(int fd, struct span bytes)
{
    for (size_t done = 0; done < bytes.length;) {
        ssize_t count = write(fd, bytes.data + done, bytes.length - done);
        if (count < 0 && errno != EINTR)
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

bool await_ready(int fd, short events, uint64_t deadline)
{
    uint64_t now = clock_monotonic();
    uint64_t left = deadline > now ? deadline - now : 0;
    struct timespec timeout = timespec_of(left);
    return ppoll(&(struct pollfd){.fd = fd, .events = events}, 1, &timeout, NULL) != 0;
}

struct timespec timespec_of(uint64_t nanoseconds)
{
    return (struct timespec){(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
}
