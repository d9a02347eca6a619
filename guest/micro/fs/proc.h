/* /proc and /sys: trees described by tables, whose files are printed when they are read. */
#pragma once

#include "guest/micro/fs/node.h"
#include "guest/micro/process/task.h"

struct text {
    char *bytes;
    size_t length;
    size_t capacity;
};

/* A text stops growing at a few MiB. */
void text_add(struct text *text, const void *bytes, size_t length);
void text_print(struct text *text, const char *pattern, ...) PRINTF_LIKE(2, 3);

/* What a file is about. `task` is NULL for a zombie, and both are outside a process's folder. */
struct subject {
    struct process *process;
    struct task *task;
    int fd;
};

/* A folder has `items` or `numbered`, a link has `target` or `object`, and the rest are files. */
struct proc_item {
    const char *name;
    const char *constant;
    void (*print)(struct text *text, const struct subject *subject);
    long (*write)(struct io *io, const struct subject *subject);

    void (*target)(struct text *text, const struct subject *subject);
    /* With a reference, or NULL. */
    struct entry *(*object)(const struct subject *subject);

    const struct proc_item *items; /* up to one with no name */
    const struct proc_item *numbered;
    enum {
        BY_PROCESS,
        BY_TASK,
        BY_FD
    } numbering;
};

struct node *proc_root_new(const struct proc_item *root);

extern const struct proc_item proc_root;
extern const struct proc_item sysfs_root;
extern const struct proc_item proc_process;

void proc_print_mounts(struct text *text, const struct subject *subject);
void proc_print_mountinfo(struct text *text, const struct subject *subject);
void proc_print_cpuinfo(struct text *text, const struct subject *subject);

/* Times in /proc count hundredths of a second. */
static inline uint64_t proc_ticks(uint64_t time)
{
    return time / (10 * MILLISECOND);
}

static inline size_t proc_kib(size_t pages)
{
    return pages * (PAGE_BYTES / KIB);
}
