/* Descriptors: the tables that number a process's open files. */
#pragma once

#include "guest/micro/fs/file.h"

/* The current process's file, with a reference for the caller. NULL if it is closed or O_PATH. */
struct file *fd_get(int fd);
/* Gives `file` the lowest free number, or -EMFILE. Takes over the caller's reference either way. */
int fd_install(struct file *file, bool close_on_exec);
int fd_close(int fd);

/* No table grows beyond this, whatever RLIMIT_NOFILE says. */
#define FD_LIMIT 65536

struct descriptor {
    struct file *file; /* NULL if it is closed */
    bool close_on_exec;
};

struct fd_table {
    unsigned references;
    int capacity;
    int first_free; /* every lower number is in use */
    struct descriptor *descriptors;
};

/* An open descriptor of `table`, or NULL. It moves when the table grows. */
struct descriptor *fd_find(const struct fd_table *table, int fd);
/* As fd_get, but O_PATH will do. */
struct file *fd_get_any(int fd);
/* The first number that the current process may not use. */
int fd_limit(void);
/* The first free number from `lowest` on, or -EMFILE. */
int fd_next_free(int lowest);
/* As fd_install, from `lowest` on. */
int fd_install_from(int lowest, struct file *file, bool close_on_exec);
/* Puts `file` at a number below fd_limit, closing what was there. Takes over the reference. */
void fd_replace(int fd, struct file *file, bool close_on_exec);

struct fd_table *fd_table_new(void);
struct fd_table *fd_table_copy(const struct fd_table *table);
struct fd_table *fd_table_hold(struct fd_table *table);
/* For the current process, at its end. Its record locks go too. */
void fd_table_drop(struct fd_table *table);
/* Gives the current process a table that no other shares. */
void fd_table_unshare(void);
/* For the current process, in execve: unshares its table and closes what is marked so. */
void fd_table_execute(void);
