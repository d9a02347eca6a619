/* Naming what a descriptor refers to, for the system calls that take only a path. */
#pragma once

#include <stdio.h>

struct descriptor_path {
    char text[sizeof "/proc/self/fd/-2147483648"];
};

/* It leads to that very object, whatever has become of the name by which it was opened. */
static inline struct descriptor_path descriptor_path(int fd)
{
    struct descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}
