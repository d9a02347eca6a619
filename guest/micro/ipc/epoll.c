/*
 * epoll. Each interest waits on its file, and joins its instance's list of candidates when woken.
 * A wait polls only those, so it costs nothing for files that are quiet.
 */
#include <limits.h>
#include <sys/epoll.h>

#include "guest/micro/fs/fd.h"
#include "guest/micro/ipc/calls.h"
#include "guest/micro/ipc/events.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/signal.h"

/* How many instances may stand in a chain, each watching the next. It bounds every recursion. */
#define MAX_CHAIN 5
#define MODES (EPOLLET | EPOLLONESHOT | EPOLLWAKEUP | EPOLLEXCLUSIVE)

struct epoll {
    struct file file;
    struct list interests;
    struct list candidates;
};

struct interest {
    struct link link;
    struct link candidate_link;
    struct epoll *epoll;
    struct file *file; /* not held: the interest ends with it */
    int fd;
    struct epoll_event event;
    struct waiter on_change;
    struct waiter on_close;
};

static const struct file_operations epoll_operations;

/* NULL for any other kind of file. */
static struct epoll *epoll_of(struct file *file)
{
    return file->operations == &epoll_operations ? CONTAINER_OF(file, struct epoll, file) : NULL;
}

/* None, once a one-shot interest has been reported. */
static unsigned wanted_by(const struct interest *interest)
{
    return interest->event.events & ~(unsigned)MODES;
}

static unsigned found_by(const struct interest *interest)
{
    return events_of(interest->file) & wanted_by(interest);
}

static void nominate(struct interest *interest)
{
    struct epoll *epoll = interest->epoll;
    if (!list_holds(&epoll->candidates, &interest->candidate_link))
        list_append(&epoll->candidates, &interest->candidate_link);
    wait_queue_wake(epoll->file.changes, POLLIN);
}

static void file_changed(struct waiter *waiter, unsigned events)
{
    (void)events;
    struct interest *interest = CONTAINER_OF(waiter, struct interest, on_change);
    if (wanted_by(interest))
        nominate(interest);
}

static void forget(struct interest *interest)
{
    struct epoll *epoll = interest->epoll;
    wait_queue_leave(interest->file->changes, &interest->on_change);
    wait_queue_leave(&interest->file->closing, &interest->on_close);
    if (list_holds(&epoll->candidates, &interest->candidate_link))
        list_remove(&epoll->candidates, &interest->candidate_link);
    list_remove(&epoll->interests, &interest->link);
    heap_free(interest);
}

static void file_closing(struct waiter *waiter, unsigned events)
{
    (void)events;
    forget(CONTAINER_OF(waiter, struct interest, on_close));
}

/* A file's `closing` queue doubles as the index of the interests in it. NULL for other waiters. */
static struct interest *interest_of(struct waiter *on_close)
{
    return on_close->notify == file_closing ? CONTAINER_OF(on_close, struct interest, on_close)
                                            : NULL;
}

static struct interest *find_interest(const struct epoll *epoll, struct file *file, int fd)
{
    list_for_each (waiter, &file->closing.waiters, struct waiter, link) {
        struct interest *interest = interest_of(waiter);
        if (interest && interest->epoll == epoll && interest->fd == fd)
            return interest;
    }
    return NULL;
}

/* The longest chain of instances that ends in `epoll`. Too long if `barred` is in any of them. */
static unsigned chain_above(struct epoll *epoll, const struct epoll *barred)
{
    unsigned longest = epoll == barred ? MAX_CHAIN : 0;
    list_for_each (waiter, &epoll->file.closing.waiters, struct waiter, link) {
        struct interest *interest = interest_of(waiter);
        if (interest)
            longest = (unsigned)max_of(longest, chain_above(interest->epoll, barred));
    }
    return longest + 1;
}

/* The longest chain of instances that starts with `epoll`, which may be NULL. */
static unsigned chain_below(const struct epoll *epoll)
{
    if (!epoll)
        return 0;
    unsigned longest = 0;
    list_for_each (interest, &epoll->interests, struct interest, link)
        longest = (unsigned)max_of(longest, chain_below(epoll_of(interest->file)));
    return longest + 1;
}

static unsigned epoll_poll(struct file *file)
{
    struct epoll *epoll = CONTAINER_OF(file, struct epoll, file);
    list_for_each (interest, &epoll->candidates, struct interest, candidate_link) {
        if (found_by(interest))
            return POLL_READABLE;
        list_remove(&epoll->candidates, &interest->candidate_link);
    }
    return 0;
}

static void epoll_release(struct file *file)
{
    struct epoll *epoll = CONTAINER_OF(file, struct epoll, file);
    list_for_each (interest, &epoll->interests, struct interest, link)
        forget(interest);
}

static const struct file_operations epoll_operations = {
    .kind = "eventpoll",
    .poll = epoll_poll,
    .release = epoll_release,
};

long sys_epoll_create1(int flags)
{
    if (flags & ~EPOLL_CLOEXEC)
        return -EINVAL;
    struct epoll *epoll = file_new(sizeof *epoll, &epoll_operations, O_RDWR);
    return fd_install(&epoll->file, flags & EPOLL_CLOEXEC);
}

long sys_epoll_create(int size)
{
    return size > 0 ? sys_epoll_create1(0) : -EINVAL;
}

static void set_event(struct interest *interest, struct epoll_event event)
{
    interest->event = event;
    interest->event.events |= POLL_ALWAYS;
    interest->on_change.wanted = wanted_by(interest);
    if (found_by(interest))
        nominate(interest);
}

static int add_interest(struct epoll *epoll, struct file *file, int fd, struct epoll_event event)
{
    const struct epoll *inner = epoll_of(file);
    if (inner && (event.events & EPOLLEXCLUSIVE))
        return -EINVAL;
    if (inner && chain_above(epoll, inner) + chain_below(inner) > MAX_CHAIN)
        return -ELOOP;
    struct interest *interest = heap_new(sizeof *interest);
    *interest = (struct interest){
        .epoll = epoll,
        .file = file,
        .fd = fd,
        .on_change.notify = file_changed,
        .on_close.notify = file_closing,
    };
    list_append(&epoll->interests, &interest->link);
    wait_queue_join(file->changes, &interest->on_change);
    wait_queue_join(&file->closing, &interest->on_close);
    set_event(interest, event);
    return 0;
}

long sys_epoll_ctl(int epoll_fd, int operation, int fd, user_address event)
{
    struct epoll_event asked = {0};
    if (operation != EPOLL_CTL_DEL && user_read(&asked, event, sizeof asked))
        return -EFAULT;
    AUTO_FILE struct file *epoll_file = fd_get(epoll_fd);
    AUTO_FILE struct file *file = fd_get(fd);
    if (!epoll_file || !file)
        return -EBADF;
    if (!file->operations->poll)
        return -EPERM;
    struct epoll *epoll = epoll_of(epoll_file);
    if (!epoll || file == epoll_file)
        return -EINVAL;

    struct interest *interest = find_interest(epoll, file, fd);
    if (operation == EPOLL_CTL_ADD)
        return interest ? -EEXIST : add_interest(epoll, file, fd, asked);
    if (operation != EPOLL_CTL_DEL && operation != EPOLL_CTL_MOD)
        return -EINVAL;
    if (!interest)
        return -ENOENT;
    if (operation == EPOLL_CTL_DEL)
        forget(interest);
    else if ((asked.events | interest->event.events) & EPOLLEXCLUSIVE)
        return -EINVAL;
    else
        set_event(interest, asked);
    return 0;
}

/* A level-triggered interest goes to the back once reported, so that a small array starves none. */
static long report(struct epoll *epoll, user_address events, long capacity)
{
    long count = 0;
    const struct link *last = epoll->candidates.last;
    list_for_each (interest, &epoll->candidates, struct interest, candidate_link) {
        struct epoll_event event = {.events = found_by(interest), .data = interest->event.data};
        if (event.events) {
            if (user_write(events + (size_t)count * sizeof event, &event, sizeof event))
                return count ? count : -EFAULT;
            count++;
        }
        list_remove(&epoll->candidates, &interest->candidate_link);
        if (event.events && (interest->event.events & EPOLLONESHOT))
            interest->event.events &= MODES;
        else if (event.events && !(interest->event.events & EPOLLET))
            list_append(&epoll->candidates, &interest->candidate_link);
        if (count == capacity || &interest->candidate_link == last)
            break;
    }
    return count;
}

static long wait_until(int fd, user_address events, int capacity, uint64_t deadline)
{
    if (capacity <= 0 || (size_t)capacity > INT_MAX / sizeof(struct epoll_event))
        return -EINVAL;
    AUTO_FILE struct file *file = fd_get(fd);
    if (!file)
        return -EBADF;
    struct epoll *epoll = epoll_of(file);
    if (!epoll)
        return -EINVAL;
    for (;;) {
        long count = report(epoll, events, capacity);
        if (count || deadline_has_passed(deadline))
            return count;
        if (wait_on(epoll->file.changes, deadline) == -ERESTART_CALL)
            return -EINTR;
    }
}

long sys_epoll_pwait(int fd, user_address events, int capacity, int timeout, user_address mask,
                     size_t mask_size)
{
    int error = signal_mask_during_call(mask, mask_size);
    uint64_t deadline = deadline_in_milliseconds(timeout);
    return error ? error : signal_end_masked_call(wait_until(fd, events, capacity, deadline));
}
