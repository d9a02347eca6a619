#include "attest/syncer.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "support/clock.h"
#include "support/thread.h"

/* Half of the promised 50 ms. A run that is shorter than this syncs only once, at its end. */
#define GROUP_DELAY (25 * MILLISECOND)

enum {
    MAX_ADOPTED = 8
};

struct group {
    bool has_log;
    int adopted[MAX_ADOPTED];
    size_t count;
};

struct syncer {
    int log;
    bool in_memory; /* on tmpfs, where there is no disk to wait for */
    bool has_thread;
    pthread_t thread;

    pthread_mutex_t lock; /* guards all that follows */
    pthread_cond_t changed;
    struct group pending;
    uint64_t due; /* when the pending group is to be synced, if it has the log */
    bool busy;    /* a group is being synced, with the lock let go */
    bool stopping;
    int failure;
};

struct syncer *syncer_new(int log)
{
    struct statfs filesystem;
    struct syncer *syncer = memory_new(1, sizeof *syncer);
    *syncer = (struct syncer){
        .log = log,
        .in_memory = fstatfs(log, &filesystem) == 0 && filesystem.f_type == TMPFS_MAGIC,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    return syncer;
}

/* Returns an errno, or 0. */
static int sync_group(int log, const struct group *group)
{
    /*
     * A hint that sets all the writes going, so that one commit of the journal serves every file.
     */
    for (size_t i = 0; i < group->count; i++)
        sync_file_range(group->adopted[i], 0, 0, SYNC_FILE_RANGE_WRITE);

    int failure = group->has_log && fdatasync(log) < 0 ? errno : 0;
    for (size_t i = 0; i < group->count; i++) {
        /* EINVAL is how a filesystem says that it has no way to sync a folder. */
        if (!failure && fsync(group->adopted[i]) < 0 && errno != EINVAL)
            failure = errno;
        close(group->adopted[i]);
    }
    return failure;
}

/* Called with the lock held. One group at a time, as the kernel tells only one caller of a loss. */
static void sync_pending(struct syncer *syncer)
{
    while (syncer->busy)
        pthread_cond_wait(&syncer->changed, &syncer->lock);
    struct group group = TAKE(syncer->pending);
    syncer->busy = true;
    pthread_mutex_unlock(&syncer->lock);
    int failure = sync_group(syncer->log, &group);
    pthread_mutex_lock(&syncer->lock);
    syncer->busy = false;
    if (!syncer->failure)
        syncer->failure = failure;
    pthread_cond_broadcast(&syncer->changed);
}

static void *sync_when_due(void *argument)
{
    struct syncer *syncer = argument;
    pthread_mutex_lock(&syncer->lock);
    while (!syncer->stopping) {
        if (!syncer->pending.has_log) {
            pthread_cond_wait(&syncer->changed, &syncer->lock);
        } else if (clock_monotonic() < syncer->due) {
            struct timespec due = {(time_t)(syncer->due / SECOND), (long)(syncer->due % SECOND)};
            pthread_cond_clockwait(&syncer->changed, &syncer->lock, CLOCK_MONOTONIC, &due);
        } else {
            sync_pending(syncer);
        }
    }
    pthread_mutex_unlock(&syncer->lock);
    return NULL;
}

static bool start_thread(struct syncer *syncer)
{
    syncer->has_thread = thread_start(&syncer->thread, sync_when_due, syncer);
    return syncer->has_thread;
}

void syncer_adopt(struct syncer *syncer, int fd)
{
    if (syncer->in_memory) {
        close(fd);
        return;
    }
    pthread_mutex_lock(&syncer->lock);
    if (syncer->pending.count == MAX_ADOPTED)
        sync_pending(syncer);
    syncer->pending.adopted[syncer->pending.count++] = fd;
    pthread_mutex_unlock(&syncer->lock);
}

void syncer_schedule(struct syncer *syncer)
{
    if (syncer->in_memory)
        return;
    pthread_mutex_lock(&syncer->lock);
    if (!syncer->pending.has_log) {
        syncer->pending.has_log = true;
        syncer->due = clock_monotonic() + GROUP_DELAY;
        pthread_cond_broadcast(&syncer->changed);
    }
    pthread_mutex_unlock(&syncer->lock);
    /* A host that has no thread to spare keeps the promise the slow way. */
    if (!syncer->has_thread && !start_thread(syncer))
        syncer_wait(syncer, false);
}

void syncer_wait(struct syncer *syncer, bool grown)
{
    if (syncer->in_memory)
        return;
    pthread_mutex_lock(&syncer->lock);
    syncer->pending.has_log |= grown;
    sync_pending(syncer);
    pthread_mutex_unlock(&syncer->lock);
}

int syncer_failure(struct syncer *syncer)
{
    pthread_mutex_lock(&syncer->lock);
    int failure = syncer->failure;
    pthread_mutex_unlock(&syncer->lock);
    return failure;
}

void syncer_release(struct syncer **address)
{
    AUTO_FREE struct syncer *syncer = TAKE(*address);
    if (!syncer)
        return;
    if (syncer->has_thread) {
        pthread_mutex_lock(&syncer->lock);
        syncer->stopping = true;
        pthread_cond_broadcast(&syncer->changed);
        pthread_mutex_unlock(&syncer->lock);
        pthread_join(syncer->thread, NULL);
    }
    syncer_wait(syncer, false);
}
