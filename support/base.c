#include "support/base.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void invariant_broken(const char *condition, const char *function)
{
    fprintf(stderr, "rvm: internal error in %s: %s does not hold\n", function, condition);
    abort();
}

static void *require_memory(void *memory)
{
    if (!memory) {
        fputs("rvm: the host is out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *memory_new(size_t count, size_t size)
{
    return require_memory(calloc(count ? count : 1, size ? size : 1));
}

void *memory_resize(void *memory, size_t count, size_t size)
{
    return require_memory(reallocarray(memory, count ? count : 1, size ? size : 1));
}

void *memory_grow(void *memory, size_t count, size_t size)
{
    /* The capacity doubles whenever the count reaches a power of two, so it need not be kept. */
    bool full = (count & (count - 1)) == 0;
    return full ? memory_resize(memory, 2 * count, size) : memory;
}

char *string_copy(const char *string)
{
    return require_memory(strdup(string));
}

char *string_format_list(const char *format, va_list arguments)
{
    char *string = NULL;
    return require_memory(vasprintf(&string, format, arguments) < 0 ? NULL : string);
}

char *string_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *string = string_format_list(format, arguments);
    va_end(arguments);
    return string;
}

void memory_release(void *address_of_pointer)
{
    void **pointer = address_of_pointer;
    free(*pointer);
    *pointer = NULL;
}

void fd_release(int *fd)
{
    /* This runs on the way out of a function whose caller may still read errno. */
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
