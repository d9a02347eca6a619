/*
 * What every file of the micro kernel needs.
 *
 * The kernel has one CPU and is never preempted: an interrupt only sets a flag, and other tasks run
 * only inside task_sleep and its callers. So there are no locks. Errors are negative errno values.
 * The C library's headers supply Linux's constants and layouts, but none of its code is here
 * beyond lib/string.c.
 */
#pragma once

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define PAGE_BYTES ((size_t)4096)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Releases a local on every way out of its scope. `release` takes the variable's address. */
#define AUTO(release) __attribute__((cleanup(release)))

/* An address in the agent's memory, reached only through memory/user.h. */
typedef uint64_t user_address;
/* An address in RAM or in image memory. */
typedef uint64_t physical_address;

_Noreturn void panic(const char *pattern, ...) PRINTF_LIKE(1, 2);
#define INVARIANT(condition) ((condition) ? (void)0 : panic("%s: %s", __func__, #condition))

/*
 * As snprintf, for %s %.*s %c %d %u %o %x, with l or z, a width, and the flags 0 and -. Returns the
 * length that it stored, which is below `size`.
 */
size_t format(char *out, size_t size, const char *pattern, ...) PRINTF_LIKE(3, 4);
size_t format_list(char *out, size_t size, const char *pattern, va_list arguments);

static inline uint64_t min_of(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_of(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* `alignment` is a power of two. */
static inline uint64_t align_down(uint64_t value, uint64_t alignment)
{
    return value & ~(alignment - 1);
}

static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return align_down(value + alignment - 1, alignment);
}
