#include "guest/micro/process/wait.h"

#include "guest/micro/process/scheduler.h"

struct sleep_timer {
    struct timer timer;
    struct task *task;
};

static void wake_waiting_task(struct waiter *waiter, unsigned events)
{
    (void)events;
    task_wake(waiter->task);
}

struct waiter waiter_for_current(unsigned wanted)
{
    return (struct waiter){.notify = wake_waiting_task, .task = current, .wanted = wanted};
}

void wait_queue_join(struct wait_queue *queue, struct waiter *waiter)
{
    list_append(&queue->waiters, &waiter->link);
}

void wait_queue_leave(struct wait_queue *queue, struct waiter *waiter)
{
    list_remove(&queue->waiters, &waiter->link);
}

void wait_queue_wake(struct wait_queue *queue, unsigned events)
{
    /* Callers may name just the first bit of each group. */
    events |=
        (events & POLLIN ? POLLRDNORM : 0U) | (events & POLLOUT ? POLLWRNORM | POLLWRBAND : 0U);
    list_for_each (waiter, &queue->waiters, struct waiter, link) {
        if (!events || !waiter->wanted || (events & (waiter->wanted | POLL_ALWAYS)))
            waiter->notify(waiter, events);
    }
}

static void end_sleep(struct timer *timer)
{
    task_wake(CONTAINER_OF(timer, struct sleep_timer, timer)->task);
}

int task_sleep(uint64_t deadline)
{
    if (signal_interrupts(current))
        return -ERESTART_CALL;
    if (deadline_has_passed(deadline))
        return -ETIMEDOUT;
    struct sleep_timer sleep = {.timer.expired = end_sleep, .task = current};
    if (deadline != FOREVER)
        timer_arm(&sleep.timer, deadline);
    task_block();
    timer_disarm(&sleep.timer);
    /* One that was killed for its memory has lost its pages, and would go on to write zeros. */
    return current->doomed ? -ERESTART_CALL : 0;
}

uint64_t call_deadline(uint64_t span)
{
    if (!current->call_is_restarted)
        current->call_deadline = time_after(span);
    return current->call_deadline;
}

int wait_for(struct wait_queue *queue, unsigned wanted, uint64_t deadline)
{
    struct waiter waiter = waiter_for_current(wanted);
    wait_queue_join(queue, &waiter);
    int result = task_sleep(deadline);
    wait_queue_leave(queue, &waiter);
    return result;
}

int wait_on(struct wait_queue *queue, uint64_t deadline)
{
    return wait_for(queue, 0, deadline);
}
