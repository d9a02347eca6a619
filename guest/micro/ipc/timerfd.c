/*
 * timerfd. A periodic timer is armed again only when it is read, so one that nobody reads is free.
 */
#include <sys/timerfd.h>

#include "guest/micro/fs/fd.h"
#include "guest/micro/ipc/calls.h"
#include "guest/micro/ipc/events.h"
#include "guest/micro/process/time.h"

struct timer_file {
    struct file file;
    struct timer timer;
    int clock;
    uint64_t due; /* the first expiry that has not been read, or FOREVER */
    uint64_t interval;
};

static struct timer_file *timer_of(struct file *file)
{
    return CONTAINER_OF(file, struct timer_file, file);
}

static void timer_expired(struct timer *timer)
{
    wait_queue_wake(CONTAINER_OF(timer, struct timer_file, timer)->file.changes, POLLIN);
}

static void set_due(struct timer_file *timer, uint64_t due)
{
    timer->due = due;
    if (due == FOREVER)
        timer_disarm(&timer->timer);
    else
        timer_arm(&timer->timer, due);
}

/* Counts the unread expiries up to now, and stores when the next one comes. */
static uint64_t count_expiries(const struct timer_file *timer, uint64_t *next)
{
    uint64_t now = time_monotonic();
    *next = timer->due;
    if (now < timer->due)
        return 0;
    *next = FOREVER;
    if (!timer->interval)
        return 1;
    uint64_t late = now - timer->due;
    uint64_t ahead = timer->interval - late % timer->interval;
    *next = now + min_of(ahead, FOREVER - now);
    return 1 + late / timer->interval;
}

static long timer_read(struct file *file, struct io *io, uint64_t *position)
{
    (void)position;
    struct timer_file *timer = timer_of(file);
    if (io->left < sizeof(uint64_t))
        return -EINVAL;
    while (!deadline_has_passed(timer->due)) {
        int error = events_block(file, POLLIN);
        if (error)
            return error;
    }
    uint64_t next;
    uint64_t count = count_expiries(timer, &next);
    set_due(timer, next);
    return io_put(io, &count, sizeof count);
}

static unsigned timer_poll(struct file *file)
{
    return deadline_has_passed(timer_of(file)->due) ? POLLIN : 0;
}

static void timer_release(struct file *file)
{
    timer_disarm(&timer_of(file)->timer);
}

static const struct file_operations timer_operations = {
    .kind = "timerfd",
    .read = timer_read,
    .poll = timer_poll,
    .release = timer_release,
};

long sys_timerfd_create(int clock, int flags)
{
    if (flags & ~(TFD_CLOEXEC | TFD_NONBLOCK))
        return -EINVAL;
    if (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME && clock != CLOCK_BOOTTIME)
        return -EINVAL;
    struct timer_file *timer =
        file_new(sizeof *timer, &timer_operations, O_RDWR | (flags & TFD_NONBLOCK));
    timer->timer.expired = timer_expired;
    timer->clock = clock;
    timer->due = FOREVER;
    return fd_install(&timer->file, flags & TFD_CLOEXEC);
}

static int check_kind(const struct file *file)
{
    if (!file)
        return -EBADF;
    return file->operations == &timer_operations ? 0 : -EINVAL;
}

static struct itimerspec setting_of(const struct timer_file *timer)
{
    uint64_t next;
    count_expiries(timer, &next);
    return (struct itimerspec){
        .it_interval = time_to_timespec(timer->interval),
        .it_value = time_to_timespec(next == FOREVER ? 0 : deadline_left(next)),
    };
}

long sys_timerfd_settime(int fd, int flags, user_address setting, user_address old_setting)
{
    struct itimerspec asked;
    uint64_t first;
    uint64_t interval;
    if (user_read(&asked, setting, sizeof asked))
        return -EFAULT;
    if ((flags & ~(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET)) ||
        time_from_timespec(asked.it_value, &first) ||
        time_from_timespec(asked.it_interval, &interval))
        return -EINVAL;
    AUTO_FILE struct file *file = fd_get(fd);
    int error = check_kind(file);
    if (error)
        return error;

    struct timer_file *timer = timer_of(file);
    struct itimerspec old = setting_of(timer);
    timer->interval = interval;
    if (!first)
        set_due(timer, FOREVER);
    else if (flags & TFD_TIMER_ABSTIME)
        set_due(timer, time_deadline(timer->clock, first));
    else
        set_due(timer, time_after(first));
    return user_write_optional(old_setting, &old, sizeof old);
}

long sys_timerfd_gettime(int fd, user_address setting)
{
    AUTO_FILE struct file *file = fd_get(fd);
    int error = check_kind(file);
    if (error)
        return error;
    struct itimerspec now = setting_of(timer_of(file));
    return user_write(setting, &now, sizeof now);
}
