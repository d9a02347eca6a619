/* Open files that have a node. */
#pragma once

#include "guest/micro/fs/node.h"

/* The kernel's value; the C library's is 0 on 64-bit machines. */
#define OPEN_LARGE_FILE 0100000

/* One that is not attached to an entry yet. `flags` are open's. */
struct handle *handle_new(int flags);
void handle_attach(struct handle *handle, struct entry *entry);

/* NULL for any other kind of file. */
struct handle *handle_of(struct file *file);
/* The same, or NULL unless it is a regular file. */
struct handle *handle_of_regular(struct file *file);
/* The same, but for an end of a FIFO it is the handle that stands for the FIFO's node. */
struct handle *handle_behind(struct file *file);

/* An entry for any file, with a reference. A file with no node gets one outside the tree. */
struct entry *file_entry(struct file *file);
/* The file that such an entry stands for, or NULL if it is an ordinary one. */
struct file *entry_stand_in_for(const struct entry *entry);
/* What /proc calls it, stored as entry_path does. */
long entry_describe(const struct entry *entry, char *text);

/* What stat says. `file` is the one that led here, or NULL. */
int entry_stat(struct entry *entry, struct file *file, struct stat *status);

/* Whether a file may grow to `size`: 0, or -EFBIG with SIGXFSZ. */
int check_size_limit(uint64_t size);
