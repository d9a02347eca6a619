#include "guest/micro/fs/locks.h"

#include <sys/file.h>
#include <unistd.h>

#include "guest/micro/fs/calls.h"
#include "guest/micro/fs/fd.h"
#include "guest/micro/fs/handle.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/task.h"

#define MAX_LOCKS 16384
#define MAX_DEADLOCK_CHAIN 10
#define NO_PROCESS (-1)

struct lock {
    struct link link;
    const void *object; /* the node, or a file that has none */
    const void *owner;  /* a descriptor table, or an open file */
    bool is_flock;      /* these never meet the others */
    short type;         /* F_RDLCK, F_WRLCK or F_UNLCK */
    int process;        /* NO_PROCESS if the owner is an open file */
    uint64_t first;
    uint64_t last;
};

static struct list held;
static size_t held_count;
static struct list wanted; /* by sleeping tasks */
static struct wait_queue releases;

static const void *object_of(struct file *file)
{
    struct handle *handle = handle_behind(file);
    return handle ? (const void *)handle->node : file;
}

static bool is_same_kind(const struct lock *a, const struct lock *b)
{
    return a->object == b->object && a->is_flock == b->is_flock;
}

static bool overlaps(const struct lock *a, const struct lock *b)
{
    return a->first <= b->last && b->first <= a->last;
}

static const struct lock *find_conflict(const struct lock *request)
{
    const struct lock *lowest = NULL;

    list_for_each (lock, &held, struct lock, link) {
        if (is_same_kind(lock, request) && lock->owner != request->owner &&
            overlaps(lock, request) && (lock->type == F_WRLCK || request->type == F_WRLCK) &&
            (!lowest || lock->first < lowest->first))
            lowest = lock;
    }
    return lowest;
}

static struct lock *add_copy(const struct lock *model)
{
    struct lock *lock = heap_new(sizeof *lock);

    *lock = *model;
    list_append(&held, &lock->link);
    held_count++;
    return lock;
}

static void discard(struct lock *lock)
{
    list_remove(&held, &lock->link);
    held_count--;
    heap_free(lock);
}

/* Takes the request's range out of `lock`. */
static void cut(struct lock *lock, const struct lock *request)
{
    if (lock->last > request->last)
        add_copy(lock)->first = request->last + 1;
    if (lock->first < request->first)
        lock->last = request->first - 1;
    else
        discard(lock);
}

/* Makes the owner hold just this over the range, joined with like locks that touch it. */
static void set(struct lock request)
{
    list_for_each (lock, &held, struct lock, link) {
        if (!is_same_kind(lock, &request) || lock->owner != request.owner)
            continue;
        if (lock->type == request.type && lock->first <= request.last + 1 &&
            request.first <= lock->last + 1) {
            request.first = min_of(request.first, lock->first);
            request.last = max_of(request.last, lock->last);
            discard(lock);
        } else if (overlaps(lock, &request)) {
            cut(lock, &request);
        }
    }
    if (request.type != F_UNLCK)
        add_copy(&request);
    wait_queue_wake(&releases, 0);
}

/* What the owner of `lock` is itself waiting behind, if anything. */
static const struct lock *next_obstacle(const struct lock *lock)
{
    list_for_each (request, &wanted, struct lock, link) {
        if (request->owner == lock->owner)
            return find_conflict(request);
    }
    return NULL;
}

static bool would_deadlock(const struct lock *request, const struct lock *obstacle)
{
    for (int i = 0; obstacle && request->process != NO_PROCESS && i < MAX_DEADLOCK_CHAIN; i++) {
        if (obstacle->owner == request->owner)
            return true;
        obstacle = next_obstacle(obstacle);
    }
    return false;
}

static int acquire(struct lock *request, bool wait)
{
    const struct lock *obstacle;

    while (request->type != F_UNLCK && (obstacle = find_conflict(request))) {
        if (!wait || would_deadlock(request, obstacle))
            return wait ? -EDEADLK : -EAGAIN;
        list_append(&wanted, &request->link);
        int error = wait_on(&releases, FOREVER);
        list_remove(&wanted, &request->link);
        if (error)
            return error;
    }
    if (held_count >= MAX_LOCKS && request->type != F_UNLCK)
        return -ENOLCK;
    set(*request);
    return 0;
}

static int read_range(struct file *file, const struct flock *given, struct lock *request)
{
    struct stat status = {0};
    long start = given->l_start;
    long end = 0;

    if ((unsigned)given->l_whence > SEEK_END)
        return -EINVAL;
    int error = given->l_whence == SEEK_END ? file_stat(file, &status) : 0;
    if (error)
        return error;
    long base = given->l_whence == SEEK_CUR ? (long)file->position : status.st_size;
    if (__builtin_add_overflow(start, base, &start))
        return -EOVERFLOW;
    if (start < 0 || (given->l_len < 0 && start + given->l_len < 0))
        return -EINVAL;
    if (given->l_len > 0 && __builtin_add_overflow(start, given->l_len - 1, &end))
        return -EOVERFLOW;

    request->first = (uint64_t)(given->l_len < 0 ? start + given->l_len : start);
    request->last = (uint64_t)(given->l_len < 0 ? start - 1 : end);
    if (given->l_len == 0)
        request->last = MAX_FILE_SIZE;
    return 0;
}

static int report_conflict(const struct lock *request, struct flock *answer, user_address to)
{
    const struct lock *lock = find_conflict(request);

    if (request->type == F_UNLCK)
        return -EINVAL;
    answer->l_type = F_UNLCK;
    if (lock) {
        answer->l_type = lock->type;
        answer->l_whence = SEEK_SET;
        answer->l_start = (off_t)lock->first;
        answer->l_len = lock->last == MAX_FILE_SIZE ? 0 : (off_t)(lock->last - lock->first + 1);
        answer->l_pid = lock->process;
    }
    return user_write(to, answer, sizeof *answer);
}

long locks_control(int fd, struct file *file, int command, user_address argument)
{
    bool of_file = command == F_OFD_GETLK || command == F_OFD_SETLK || command == F_OFD_SETLKW;
    struct fd_table *table = current->process->files;
    struct flock given;

    if (user_read(&given, argument, sizeof given))
        return -EFAULT;
    struct lock request = {.object = object_of(file),
                           .owner = of_file ? (const void *)file : table,
                           .type = given.l_type,
                           .process = of_file ? NO_PROCESS : current->process->id};
    int error = read_range(file, &given, &request);
    if (error || (unsigned)given.l_type > F_UNLCK || (of_file && given.l_pid != 0))
        return error ? error : -EINVAL;
    if (command == F_GETLK || command == F_OFD_GETLK)
        return report_conflict(&request, &given, argument);
    if ((request.type == F_RDLCK && !file_is_readable(file)) ||
        (request.type == F_WRLCK && !file_is_writable(file)))
        return -EBADF;

    error = acquire(&request, command == F_SETLKW || command == F_OFD_SETLKW);
    /* Another thread may have closed it during the wait, and then no close would end the lock. */
    const struct descriptor *descriptor = fd_find(current->process->files, fd);
    if (!error && !of_file && (!descriptor || descriptor->file != file)) {
        locks_release_records(file, table);
        return -EBADF;
    }
    return error;
}

long sys_flock(int fd, int operation)
{
    int wish = operation & ~LOCK_NB;
    if (wish != LOCK_SH && wish != LOCK_EX && wish != LOCK_UN)
        return -EINVAL;
    AUTO_FILE struct file *file = fd_get(fd);
    if (!file)
        return -EBADF;

    struct lock request = {.object = object_of(file),
                           .owner = file,
                           .is_flock = true,
                           .type = F_UNLCK,
                           .process = NO_PROCESS};
    /* As on Linux, a conversion gives up the old lock first. */
    set(request);
    if (wish == LOCK_UN)
        return 0;
    request.type = wish == LOCK_SH ? F_RDLCK : F_WRLCK;
    return acquire(&request, !(operation & LOCK_NB));
}

static void release(struct file *file, const void *owner)
{
    list_for_each (lock, &held, struct lock, link) {
        if (lock->owner == owner && (owner == file || lock->object == object_of(file))) {
            discard(lock);
            wait_queue_wake(&releases, 0);
        }
    }
}

void locks_release_records(struct file *file, const struct fd_table *table)
{
    if (!(file->flags & O_PATH))
        release(file, table);
}

void locks_release_file(struct file *file)
{
    release(file, file);
}
