/* The C library's string functions that the kernel and libfdt call. x86/string.S has the rest. */
#include "guest/micro/lib/base.h"

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): string.h's are reserved */

int memcmp(const void *a, const void *b, size_t length)
{
    const uint8_t *left = a;
    const uint8_t *right = b;
    for (size_t i = 0; i < length; i++) {
        if (left[i] != right[i])
            return left[i] - right[i];
    }
    return 0;
}

void *memchr(const void *memory, int byte, size_t length)
{
    const uint8_t *bytes = memory;
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] == (uint8_t)byte)
            return (void *)&bytes[i];
    }
    return NULL;
}

void *memrchr(const void *memory, int byte, size_t length)
{
    const uint8_t *bytes = memory;
    while (length-- > 0) {
        if (bytes[length] == (uint8_t)byte)
            return (void *)&bytes[length];
    }
    return NULL;
}

size_t strnlen(const char *string, size_t limit)
{
    size_t length = 0;
    while (length < limit && string[length])
        length++;
    return length;
}

size_t strlen(const char *string)
{
    return (size_t)(strchrnul(string, '\0') - string);
}

int strncmp(const char *a, const char *b, size_t limit)
{
    for (size_t i = 0; i < limit; i++) {
        if (a[i] != b[i] || !a[i])
            return (uint8_t)a[i] - (uint8_t)b[i];
    }
    return 0;
}

int strcmp(const char *a, const char *b)
{
    return strncmp(a, b, PTRDIFF_MAX);
}

char *strchrnul(const char *string, int character)
{
    while (*string && *string != (char)character)
        string++;
    return (char *)string;
}

char *strchr(const char *string, int character)
{
    char *found = strchrnul(string, character);
    return *found == (char)character ? found : NULL;
}

char *strrchr(const char *string, int character)
{
    return memrchr(string, character, strlen(string) + 1);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

_Noreturn void __stack_chk_fail(void);
void __stack_chk_fail(void)
{
    panic("libfdt overran its stack");
}
