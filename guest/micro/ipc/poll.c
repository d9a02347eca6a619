/* poll and select: both turn their arguments into a list of watches, and wait on that. */
#include "guest/micro/fs/fd.h"
#include "guest/micro/ipc/calls.h"
#include "guest/micro/ipc/events.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/task.h"

#define WORD_BITS 64

struct watch {
    int fd;
    unsigned wanted; /* exactly: the caller adds what it is always told */
    unsigned found;
    struct file *file; /* held only during a sleep */
    struct waiter waiter;
};

static long scan(struct watch *watches, size_t count)
{
    long ready = 0;
    for (struct watch *watch = watches; watch < watches + count; watch++) {
        if (watch->fd < 0)
            continue;
        AUTO_FILE struct file *file = fd_get(watch->fd);
        watch->found = file ? events_of(file) & watch->wanted : POLLNVAL;
        ready += watch->found != 0;
    }
    return ready;
}

/* Follows a scan that found nothing, so each descriptor is open. */
static void sleep_on_all(struct watch *watches, size_t count, uint64_t deadline)
{
    for (struct watch *watch = watches; watch < watches + count; watch++) {
        watch->file = watch->fd < 0 ? NULL : fd_get(watch->fd);
        watch->waiter = waiter_for_current(watch->wanted);
        if (watch->file)
            wait_queue_join(watch->file->changes, &watch->waiter);
    }
    task_sleep(deadline);
    for (struct watch *watch = watches; watch < watches + count; watch++) {
        if (watch->file)
            wait_queue_leave(watch->file->changes, &watch->waiter);
        file_release(&watch->file);
    }
}

/* How many watches found something. */
static long await_any(struct watch *watches, size_t count, uint64_t deadline)
{
    for (;;) {
        long ready = scan(watches, count);
        if (ready)
            return ready;
        if (signal_interrupts(current))
            return -ERESTART_UNHANDLED;
        if (deadline_has_passed(deadline))
            return 0;
        sleep_on_all(watches, count, deadline);
    }
}

static long poll_until(user_address entries_at, size_t count, uint64_t deadline)
{
    if (count > (size_t)fd_limit())
        return -EINVAL;
    size_t size = count * sizeof(struct pollfd);
    AUTO_FREE struct pollfd *entries = heap_new(size);
    if (user_read(entries, entries_at, size))
        return -EFAULT;
    AUTO_FREE struct watch *watches = heap_new(count * sizeof *watches);
    for (size_t i = 0; i < count; i++) {
        watches[i].fd = entries[i].fd;
        watches[i].wanted = (uint16_t)entries[i].events | POLL_ALWAYS;
    }
    long ready = await_any(watches, count, deadline);
    for (size_t i = 0; i < count; i++)
        entries[i].revents = (short)watches[i].found;
    return user_write(entries_at, entries, size) ? -EFAULT : ready;
}

/* Like Linux, this ignores a timeout that cannot be written to. */
static void store_time_left(user_address timeout, uint64_t deadline)
{
    if (timeout && deadline != FOREVER)
        time_write_timespec(timeout, deadline_left(deadline));
}

long sys_poll(user_address entries, unsigned count, int timeout)
{
    return poll_until(entries, count, deadline_in_milliseconds(timeout));
}

long sys_ppoll(user_address entries, unsigned count, user_address timeout, user_address mask,
               size_t mask_size)
{
    uint64_t deadline;
    int error = deadline_in_timespec(timeout, &deadline);
    if (!error)
        error = signal_mask_during_call(mask, mask_size);
    if (error)
        return error;
    long ready = poll_until(entries, count, deadline);
    store_time_left(timeout, deadline);
    return signal_end_masked_call(ready);
}

/* What puts a file into each of select's sets. */
static const unsigned set_events[] = {
    POLL_READABLE | POLLRDBAND | POLLHUP | POLLERR,
    POLL_WRITABLE | POLLWRBAND | POLLERR,
    POLLPRI,
};
#define SET_COUNT COUNT_OF(set_events)

/* select's sets, one after another. */
struct sets {
    uint64_t *words;
    size_t words_each;
};

static uint64_t *word_for(const struct sets *sets, size_t set, size_t fd)
{
    return &sets->words[set * sets->words_each + fd / WORD_BITS];
}

static uint64_t bit_for(size_t fd)
{
    return UINT64_C(1) << (fd % WORD_BITS);
}

/* Stores a watch for each descriptor in any set, unless `watches` is NULL. Returns how many. */
static size_t watch_sets(const struct sets *sets, size_t limit, struct watch *watches)
{
    size_t count = 0;
    for (size_t fd = 0; fd < limit; fd++) {
        unsigned wanted = 0;
        for (size_t set = 0; set < SET_COUNT; set++)
            wanted |= *word_for(sets, set, fd) & bit_for(fd) ? set_events[set] : 0;
        if (wanted && watches)
            watches[count] = (struct watch){.fd = (int)fd, .wanted = wanted};
        count += wanted != 0;
    }
    return count;
}

/* Leaves in the sets what is ready, and counts that. */
static long keep_ready(const struct sets *sets, const struct watch *watches, size_t count)
{
    long ready = 0;
    for (const struct watch *watch = watches; watch < watches + count; watch++) {
        if (watch->found & POLLNVAL)
            return -EBADF;
        size_t fd = (size_t)watch->fd;
        for (size_t set = 0; set < SET_COUNT; set++) {
            uint64_t *word = word_for(sets, set, fd);
            if (!(watch->found & set_events[set]))
                *word &= ~bit_for(fd);
            ready += (*word & bit_for(fd)) != 0;
        }
    }
    return ready;
}

static long select_until(int fd_count, const user_address sets_at[SET_COUNT], uint64_t deadline)
{
    if (fd_count < 0)
        return -EINVAL;
    /* Programs pass RLIMIT_NOFILE with smaller sets, as Linux reads no further than its table. */
    size_t limit =
        min_of((size_t)fd_count, max_of((size_t)current->process->files->capacity, WORD_BITS));
    size_t words_each = align_up(limit, WORD_BITS) / WORD_BITS;
    size_t size = words_each * sizeof(uint64_t);
    AUTO_FREE uint64_t *words = heap_new(SET_COUNT * size);
    struct sets sets = {.words = words, .words_each = words_each};
    for (size_t set = 0; set < SET_COUNT; set++) {
        if (sets_at[set] && user_read(word_for(&sets, set, 0), sets_at[set], size))
            return -EFAULT;
        if (limit % WORD_BITS)
            *word_for(&sets, set, limit) &= bit_for(limit) - 1;
    }

    size_t count = watch_sets(&sets, limit, NULL);
    AUTO_FREE struct watch *watches = heap_new(count * sizeof *watches);
    watch_sets(&sets, limit, watches);
    long ready = await_any(watches, count, deadline);
    if (ready >= 0)
        ready = keep_ready(&sets, watches, count);
    for (size_t set = 0; ready >= 0 && set < SET_COUNT; set++) {
        if (user_write_optional(sets_at[set], word_for(&sets, set, 0), size))
            return -EFAULT;
    }
    return ready;
}

long sys_select(int count, user_address readable, user_address writable, user_address urgent,
                user_address timeout)
{
    uint64_t deadline = FOREVER;
    struct timeval span;
    if (timeout) {
        if (user_read(&span, timeout, sizeof span))
            return -EFAULT;
        if (span.tv_sec < 0 || span.tv_usec < 0)
            return -EINVAL;
        deadline = time_after(time_from_timeval(span));
    }
    long ready = select_until(count, (user_address[]){readable, writable, urgent}, deadline);
    if (deadline != FOREVER) {
        span = time_to_timeval(deadline_left(deadline));
        user_write(timeout, &span, sizeof span);
    }
    return ready;
}

long sys_pselect6(int count, user_address readable, user_address writable, user_address urgent,
                  user_address timeout, user_address mask_and_size)
{
    struct {
        user_address address;
        size_t size;
    } mask = {0};
    if (mask_and_size && user_read(&mask, mask_and_size, sizeof mask))
        return -EFAULT;
    uint64_t deadline;
    int error = deadline_in_timespec(timeout, &deadline);
    if (!error)
        error = signal_mask_during_call(mask.address, mask.size);
    if (error)
        return error;
    long ready = select_until(count, (user_address[]){readable, writable, urgent}, deadline);
    store_time_left(timeout, deadline);
    return signal_end_masked_call(ready);
}
