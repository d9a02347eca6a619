/* What every host file needs: invariants, allocation, and the one way to release resources. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Bad input returns an error. A broken invariant is our own fault, and aborts in every build. */
#define INVARIANT(condition) ((condition) ? (void)0 : invariant_broken(#condition, __func__))
_Noreturn void invariant_broken(const char *condition, const char *function);

/*
 * Callers bound every size before they allocate, so running out of memory is the host's failure,
 * not an input's: these abort instead of returning NULL. Fresh memory is zeroed; what
 * memory_resize adds is not.
 */
void *memory_new(size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
/* Room for one more in an array of `count` that starts as NULL and grows only through this. */
void *memory_grow(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *string_copy(const char *string) __attribute__((returns_nonnull));
char *string_format(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));
char *string_format_list(const char *format, va_list arguments) PRINTF_LIKE(1, 0)
    __attribute__((returns_nonnull));

/*
 * A local that owns something is declared with AUTO(its release function), and is released on
 * every way out of its scope. A release function takes the variable's address, and accepts one
 * that is still empty (zeroed; -1 for a descriptor). TAKE and fd_take move ownership out.
 */
#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(memory_release)
#define AUTO_FD AUTO(fd_release)
#define TAKE(variable)                            \
    __extension__({                               \
        __typeof__(variable) taken_ = (variable); \
        (variable) = (__typeof__(variable)){0};   \
        taken_;                                   \
    })

void memory_release(void *address_of_pointer);
void fd_release(int *fd);
int fd_take(int *fd);

static inline size_t size_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* `alignment` is a power of two. */
static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}
