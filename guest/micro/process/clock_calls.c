/* The system calls that read a clock or sleep on one. */
#include <sys/times.h>

#include "guest/micro/memory/space.h"
#include "guest/micro/memory/user.h"
#include "guest/micro/process/calls.h"
#include "guest/micro/process/exit.h"
#include "guest/micro/process/scheduler.h"

long sys_clock_gettime(int clock, user_address out)
{
    uint64_t now;
    return time_read(clock, &now) ?: time_write_timespec(out, now);
}

long sys_clock_getres(int clock, user_address out)
{
    uint64_t now;
    return time_read(clock, &now) ?: out ? time_write_timespec(out, 1) : 0;
}

/* This sets the guest's own calendar. Timers that are already armed keep their distance. */
long sys_clock_settime(int clock, user_address in)
{
    uint64_t now;
    int result = clock == CLOCK_REALTIME ? time_read_timespec(in, &now) : -EINVAL;
    if (result < 0 || now == FOREVER)
        return result ?: -EINVAL;
    time_set_wall(now);
    return 0;
}

long sys_gettimeofday(user_address out, user_address zone)
{
    struct timeval now = time_to_timeval(time_wall());
    struct timezone utc = {0};
    return user_write_optional(out, &now, sizeof now)
               ?: user_write_optional(zone, &utc, sizeof utc);
}

long sys_time(user_address out)
{
    long now = (long)(time_wall() / SECOND);
    return user_write_optional(out, &now, sizeof now) ?: now;
}

long sys_clock_nanosleep(int clock, int flags, user_address request, user_address remaining)
{
    uint64_t now, time;
    int result = time_read(clock, &now) ?: time_read_timespec(request, &time);
    if (result != 0)
        return result;
    uint64_t deadline = flags & TIMER_ABSTIME ? time_deadline(clock, time) : call_deadline(time);
    while (result == 0)
        result = task_sleep(deadline);
    if (result == -ETIMEDOUT)
        return 0;
    if (remaining && !(flags & TIMER_ABSTIME) &&
        time_write_timespec(remaining, deadline_left(deadline)) < 0)
        return -EFAULT;
    return -ERESTART_UNHANDLED;
}

long sys_nanosleep(user_address request, user_address remaining)
{
    return sys_clock_nanosleep(CLOCK_MONOTONIC, 0, request, remaining);
}

/* The kernel runs in the agent's own ring, so all time counts as user time. */
long sys_times(user_address out)
{
    scheduler_account();
    struct tms times = {
        .tms_utime = (clock_t)(current->process->cpu_time / CLOCK_TICK),
        .tms_cutime = (clock_t)(current->process->children_cpu_time / CLOCK_TICK),
    };
    return user_write_optional(out, &times, sizeof times) ?: (long)(time_monotonic() / CLOCK_TICK);
}

int usage_write(user_address to, uint64_t cpu_time, size_t peak_resident)
{
    struct rusage usage = {
        .ru_utime = time_to_timeval(cpu_time),
        .ru_maxrss = (long)(peak_resident * PAGE_BYTES / KIB),
    };
    return user_write(to, &usage, sizeof usage);
}

long sys_getrusage(int who, user_address out)
{
    const struct process *process = current->process;
    size_t peak = max_of(process->peak_resident, process->space->peak_resident);
    scheduler_account();
    switch (who) {
    case RUSAGE_SELF:
        return usage_write(out, process->cpu_time, peak);
    case RUSAGE_THREAD:
        return usage_write(out, current->cpu_time, peak);
    case RUSAGE_CHILDREN:
        return usage_write(out, process->children_cpu_time, process->children_peak_resident);
    default:
        return -EINVAL;
    }
}
