/* Which object of the host a name or a descriptor leads to. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

struct identity {
    dev_t device;
    ino_t inode;
};

static inline struct identity identity_of(const struct stat *status)
{
    return (struct identity){status->st_dev, status->st_ino};
}

static inline bool identity_equal(struct identity a, struct identity b)
{
    return a.device == b.device && a.inode == b.inode;
}
