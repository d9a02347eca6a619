#include "support/loop.h"

#include <errno.h>
#include <limits.h>

#include "support/clock.h"

bool loop_open(struct loop *loop, struct error *error)
{
    *loop = (struct loop){.epoll = epoll_create1(EPOLL_CLOEXEC)};
    return loop->epoll >= 0 || fail_errno(error, "cannot make an event loop");
}

void loop_close(struct loop *loop)
{
    fd_release(&loop->epoll);
}

bool loop_watch(struct loop *loop, struct watch *watch, uint32_t events, struct error *error)
{
    if (events == 0)
        loop_unwatch(loop, watch);
    if (events == watch->events)
        return true;
    struct epoll_event wanted = {.events = events, .data.ptr = watch};
    int operation = watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    if (epoll_ctl(loop->epoll, operation, watch->fd, &wanted) < 0)
        return fail_errno(error, "cannot watch a descriptor");
    watch->events = events;
    return true;
}

void loop_unwatch(struct loop *loop, struct watch *watch)
{
    if (!watch->events)
        return;
    INVARIANT(epoll_ctl(loop->epoll, EPOLL_CTL_DEL, watch->fd, NULL) == 0);
    watch->events = 0;
    /* The watch may be freed next, while this turn still holds an event for it. */
    for (int i = 0; i < loop->batch_size; i++) {
        if (loop->batch[i].data.ptr == watch)
            loop->batch[i].data.ptr = NULL;
    }
}

void loop_arm(struct loop *loop, struct timer *timer, uint64_t deadline)
{
    loop_disarm(loop, timer);
    /* So a timer that arms itself for the past waits a turn, and descriptors get theirs. */
    if (deadline <= loop->fired_until)
        deadline = loop->fired_until + 1;
    struct timer **place = &loop->timers;
    while (*place && (*place)->deadline <= deadline)
        place = &(*place)->next;
    timer->deadline = deadline;
    timer->next = *place;
    *place = timer;
}

void loop_disarm(struct loop *loop, struct timer *timer)
{
    struct timer **place = &loop->timers;
    while (*place && *place != timer)
        place = &(*place)->next;
    if (*place)
        *place = timer->next;
}

static int milliseconds_to_sleep(const struct loop *loop)
{
    if (!loop->timers)
        return -1;
    uint64_t now = clock_monotonic();
    if (loop->timers->deadline <= now)
        return 0;
    return (int)size_min((loop->timers->deadline - now - 1) / MILLISECOND + 1, INT_MAX);
}

static void fire_timers(struct loop *loop)
{
    if (loop->timers)
        loop->fired_until = clock_monotonic();
    while (loop->timers && loop->timers->deadline <= loop->fired_until) {
        struct timer *timer = loop->timers;
        loop->timers = timer->next;
        timer->expired(timer);
    }
}

bool loop_turn(struct loop *loop, struct error *error)
{
    int count = epoll_wait(loop->epoll, loop->batch, LOOP_BATCH, milliseconds_to_sleep(loop));
    if (count < 0)
        return errno == EINTR || fail_errno(error, "cannot wait for events");
    loop->batch_size = count;
    for (int i = 0; i < count; i++) {
        struct watch *watch = loop->batch[i].data.ptr;
        if (watch)
            watch->ready(watch, loop->batch[i].events);
    }
    loop->batch_size = 0;
    fire_timers(loop);
    return true;
}
