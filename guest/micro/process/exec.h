/* Replacing the current process's program. */
#pragma once

#include "guest/micro/lib/base.h"

/* Strings one after another, each with its NUL, as they will lie on the stack. Starts as {0}. */
struct strings {
    char *bytes;
    size_t length;
    size_t capacity;
    size_t count;
};

/* 0 or -E2BIG. */
int strings_add(struct strings *strings, const char *text, size_t length);
void strings_release(struct strings *strings);

/*
 * As execveat. On success the task's registers are the new program's. On failure nothing has
 * changed but, for a script, `arguments`.
 */
int exec_program(int folder, const char *path, int flags, struct strings *arguments,
                 const struct strings *environment);
