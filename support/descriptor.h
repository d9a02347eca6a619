/* From a name to a descriptor, and back for the system calls that take only a path. */
#pragma once

#include <stdio.h>

#include "support/base.h"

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

/* An O_PATH descriptor, through no symbolic link and never above `folder`; or -1 and errno. */
MUST_CHECK int descriptor_beneath(int folder, const char *path, int flags);
