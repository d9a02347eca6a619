/* A file that stays on the host's disk until it is packed, so that its size costs no memory. */
#pragma once

#include <sys/stat.h>

#include "support/sink.h"

/* What the file was when it was looked at. */
struct host_file {
    dev_t device;
    ino_t inode;
    uint64_t size;
    struct timespec modified;
    char path[];
};

/* For the caller to free. */
struct host_file *host_file_new(const char *path, const struct stat *status);

/* Opens it again and gives all of it to `sink`. Fails if it has been changed or replaced. */
MUST_CHECK bool host_file_pour(const struct host_file *file, struct sink sink, struct error *error);

/* Gives `sink` the first `length` bytes of a descriptor. An error calls it `name`. */
MUST_CHECK bool host_file_pour_fd(int fd, const char *name, uint64_t length, struct sink sink,
                                  struct error *error);
