#include "guest/micro/fs/fd.h"

#include "guest/micro/fs/locks.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/task.h"

#define FIRST_CAPACITY 16

struct descriptor *fd_find(const struct fd_table *table, int fd)
{
    if (fd < 0 || fd >= table->capacity || !table->descriptors[fd].file)
        return NULL;
    return &table->descriptors[fd];
}

struct file *fd_get_any(int fd)
{
    struct descriptor *descriptor = fd_find(current->process->files, fd);
    return descriptor ? file_hold(descriptor->file) : NULL;
}

struct file *fd_get(int fd)
{
    struct descriptor *descriptor = fd_find(current->process->files, fd);
    return descriptor && !(descriptor->file->flags & O_PATH) ? file_hold(descriptor->file) : NULL;
}

int fd_limit(void)
{
    return (int)min_of(current->process->limits[RLIMIT_NOFILE].rlim_cur, FD_LIMIT);
}

static void make_room(struct fd_table *table, int fd)
{
    if (fd < table->capacity)
        return;
    int capacity = FIRST_CAPACITY;
    while (capacity <= fd)
        capacity *= 2;
    table->descriptors =
        heap_resize(table->descriptors, (size_t)table->capacity * sizeof(struct descriptor),
                    (size_t)capacity * sizeof(struct descriptor));
    table->capacity = capacity;
}

static int close_in(struct fd_table *table, int fd)
{
    struct descriptor *descriptor = fd_find(table, fd);
    if (!descriptor)
        return -EBADF;

    struct file *file = descriptor->file;
    descriptor->file = NULL;
    if (fd < table->first_free)
        table->first_free = fd;
    locks_release_records(file, table);
    file_drop(file);
    return 0;
}

int fd_close(int fd)
{
    return close_in(current->process->files, fd);
}

void fd_replace(int fd, struct file *file, bool close_on_exec)
{
    struct fd_table *table = current->process->files;

    close_in(table, fd);
    make_room(table, fd);
    table->descriptors[fd] = (struct descriptor){file, close_on_exec};
}

int fd_next_free(int lowest)
{
    struct fd_table *table = current->process->files;

    while (fd_find(table, table->first_free))
        table->first_free++;
    int fd = lowest > table->first_free ? lowest : table->first_free;
    while (fd_find(table, fd))
        fd++;
    return fd < fd_limit() ? fd : -EMFILE;
}

int fd_install_from(int lowest, struct file *file, bool close_on_exec)
{
    int fd = fd_next_free(lowest);
    if (fd < 0)
        file_drop(file);
    else
        fd_replace(fd, file, close_on_exec);
    return fd;
}

int fd_install(struct file *file, bool close_on_exec)
{
    return fd_install_from(0, file, close_on_exec);
}

struct fd_table *fd_table_new(void)
{
    struct fd_table *table = heap_new(sizeof *table);
    table->references = 1;
    return table;
}

struct fd_table *fd_table_copy(const struct fd_table *table)
{
    struct fd_table *copy = fd_table_new();

    for (int fd = table->capacity - 1; fd >= 0; fd--) {
        if (!fd_find(table, fd))
            continue;
        make_room(copy, fd);
        copy->descriptors[fd] = table->descriptors[fd];
        file_hold(copy->descriptors[fd].file);
    }
    return copy;
}

struct fd_table *fd_table_hold(struct fd_table *table)
{
    table->references++;
    return table;
}

void fd_table_drop(struct fd_table *table)
{
    if (--table->references > 0)
        return;
    for (int fd = 0; fd < table->capacity; fd++)
        close_in(table, fd);
    heap_free(table->descriptors);
    heap_free(table);
}

void fd_table_unshare(void)
{
    struct fd_table *shared = current->process->files;
    if (shared->references == 1)
        return;
    current->process->files = fd_table_copy(shared);
    fd_table_drop(shared);
}

void fd_table_execute(void)
{
    fd_table_unshare();
    struct fd_table *table = current->process->files;
    for (int fd = 0; fd < table->capacity; fd++) {
        if (table->descriptors[fd].close_on_exec)
            close_in(table, fd);
    }
}
