#include "guest/micro/process/alarm.h"

#include "guest/micro/memory/heap.h"
#include "guest/micro/memory/user.h"
#include "guest/micro/process/calls.h"
#include "guest/micro/process/scheduler.h"

#define MOST_ALARMS 1024
/* So that a timer cannot take all of the CPU for its own interrupts. */
#define SHORTEST_WAIT (200 * MICROSECOND)
#define ITIMER_ID(which) (-1 - (which))

struct alarm {
    struct link link;
    struct timer timer;
    struct process *process;
    int id;
    int task_id;         /* to signal; 0 for the process as a whole */
    const uint64_t *cpu; /* the CPU time that it follows, or NULL for the monotonic clock */
    int clock;
    uint64_t due; /* on that clock */
    uint64_t interval;
    uint64_t last_seen; /* that clock, when the timer last fired */
    bool parked;        /* it runs, but its timer is off until the process has the CPU again */
    int overruns;
    siginfo_t info;
};

struct setting {
    uint64_t interval;
    uint64_t value;
};

static uint64_t alarm_now(const struct alarm *alarm)
{
    return alarm->cpu ? *alarm->cpu : time_monotonic();
}

static uint64_t alarm_left(const struct alarm *alarm)
{
    return alarm->due - min_of(alarm->due, alarm_now(alarm));
}

static void send_signal(struct alarm *alarm, uint64_t missed)
{
    struct task *task = alarm->task_id ? task_find(alarm->task_id) : NULL;
    if (!alarm->info.si_signo || (alarm->task_id && !task))
        return;
    const struct signal_queue *queue = task ? &task->pending : &alarm->process->pending;
    bool still_waiting = queue->set & SIGNAL_BIT(alarm->info.si_signo);
    missed += still_waiting ? (uint64_t)alarm->overruns + 1 : 0;
    alarm->overruns = (int)min_of(missed, INT32_MAX);
    if (alarm->id >= 0)
        alarm->info.si_overrun = alarm->overruns;
    if (!still_waiting)
        signal_send(alarm->process, task, &alarm->info);
}

/* CPU time passes no faster than real time, so its alarms look again when they might be due. */
static void look_again(struct alarm *alarm)
{
    alarm->parked = false;
    timer_arm(&alarm->timer, time_after(max_of(alarm_left(alarm), SHORTEST_WAIT)));
}

static void alarm_expired(struct timer *timer)
{
    struct alarm *alarm = CONTAINER_OF(timer, struct alarm, timer);
    uint64_t now = alarm_now(alarm);
    if (now >= alarm->due) {
        uint64_t missed = alarm->interval ? (now - alarm->due) / alarm->interval : 0;
        send_signal(alarm, missed);
        if (!alarm->interval)
            return;
        alarm->due += (missed + 1) * alarm->interval;
    }
    alarm->parked = alarm->cpu && now == alarm->last_seen;
    alarm->last_seen = now;
    if (!alarm->parked)
        look_again(alarm);
}

void alarms_resume(struct process *process)
{
    list_for_each (alarm, &process->alarms, struct alarm, link) {
        if (alarm->parked)
            look_again(alarm);
    }
}

static struct alarm *alarm_find(int id)
{
    list_for_each (alarm, &current->process->alarms, struct alarm, link) {
        if (alarm->id == id)
            return alarm;
    }
    return NULL;
}

static struct alarm *alarm_new(int id, int clock, int signal)
{
    bool follows_cpu =
        clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
    struct alarm *alarm = heap_new(sizeof *alarm);
    alarm->timer.expired = alarm_expired;
    alarm->process = current->process;
    alarm->id = id;
    alarm->clock = clock;
    alarm->cpu = follows_cpu ? &current->process->cpu_time : NULL;
    alarm->info.si_signo = signal;
    alarm->info.si_code = id < 0 ? SI_KERNEL : SI_TIMER;
    list_append(&current->process->alarms, &alarm->link);
    return alarm;
}

static void alarm_delete(struct alarm *alarm)
{
    timer_disarm(&alarm->timer);
    list_remove(&alarm->process->alarms, &alarm->link);
    heap_free(alarm);
}

void alarms_delete(struct process *process, bool keep_itimers)
{
    list_for_each (alarm, &process->alarms, struct alarm, link) {
        if (alarm->id >= 0 || !keep_itimers)
            alarm_delete(alarm);
    }
}

static struct setting alarm_get(const struct alarm *alarm)
{
    scheduler_account();
    bool runs = alarm->parked || timer_is_armed(&alarm->timer);
    uint64_t left = runs ? max_of(alarm_left(alarm), MICROSECOND) : 0;
    return (struct setting){alarm->interval, left};
}

/* Returns the setting that it replaces. */
static struct setting alarm_set(struct alarm *alarm, struct setting setting)
{
    struct setting old = alarm_get(alarm);
    alarm->interval = setting.value ? min_of(setting.interval, INT64_MAX) : 0;
    alarm->due = alarm_now(alarm) + min_of(setting.value, INT64_MAX);
    alarm->parked = false;
    timer_disarm(&alarm->timer);
    if (setting.value)
        timer_arm(&alarm->timer, time_after(setting.value));
    return old;
}

static struct alarm *itimer(int which)
{
    static const int signals[] = {SIGALRM, SIGVTALRM, SIGPROF};
    if ((unsigned)which >= COUNT_OF(signals))
        return NULL;
    int clock = which == ITIMER_REAL ? CLOCK_MONOTONIC : CLOCK_PROCESS_CPUTIME_ID;
    return alarm_find(ITIMER_ID(which)) ?: alarm_new(ITIMER_ID(which), clock, signals[which]);
}

static int from_timeval(struct timeval value, uint64_t *time)
{
    if ((uint64_t)value.tv_usec >= SECOND / MICROSECOND)
        return -EINVAL;
    struct timespec spec = {value.tv_sec, value.tv_usec * (long)MICROSECOND};
    return time_from_timespec(spec, time);
}

static int write_itimerval(user_address to, struct setting setting)
{
    struct itimerval value = {time_to_timeval(setting.interval), time_to_timeval(setting.value)};
    return user_write(to, &value, sizeof value);
}

long sys_getitimer(int which, user_address out)
{
    const struct alarm *alarm = itimer(which);
    return alarm ? write_itimerval(out, alarm_get(alarm)) : -EINVAL;
}

long sys_setitimer(int which, user_address in, user_address out)
{
    struct alarm *alarm = itimer(which);
    struct itimerval value = {0};
    struct setting setting;
    if (in && user_read(&value, in, sizeof value) < 0)
        return -EFAULT;
    if (!alarm || from_timeval(value.it_interval, &setting.interval) < 0 ||
        from_timeval(value.it_value, &setting.value) < 0)
        return -EINVAL;
    struct setting old = alarm_set(alarm, setting);
    return out ? write_itimerval(out, old) : 0;
}

long sys_alarm(unsigned seconds)
{
    uint64_t left = alarm_set(itimer(ITIMER_REAL), (struct setting){0, seconds * SECOND}).value;
    return left ? (long)max_of((left + SECOND / 2) / SECOND, 1) : 0;
}

static int check_event(const struct sigevent *event)
{
    if (event->sigev_notify == SIGEV_NONE)
        return 0;
    if (event->sigev_notify == SIGEV_THREAD_ID) {
        const struct task *task = task_find(event->_sigev_un._tid);
        if (!task || task->process != current->process)
            return -EINVAL;
    } else if (event->sigev_notify != SIGEV_SIGNAL) {
        return -EINVAL;
    }
    return event->sigev_signo > 0 && event->sigev_signo <= SIGNAL_COUNT ? 0 : -EINVAL;
}

long sys_timer_create(int clock, user_address in, user_address out)
{
    int id = 0;
    while (alarm_find(id))
        id++;
    if (id >= MOST_ALARMS)
        return -EAGAIN;
    struct sigevent event = {.sigev_value.sival_int = id, .sigev_signo = SIGALRM};
    if (in && user_read(&event, in, sizeof event) < 0)
        return -EFAULT;
    uint64_t now;
    int result = time_read(clock, &now) ?: check_event(&event) ?: user_write(out, &id, sizeof id);
    if (result < 0)
        return result;

    int signal = event.sigev_notify == SIGEV_NONE ? 0 : event.sigev_signo;
    struct alarm *alarm = alarm_new(id, clock, signal);
    alarm->task_id = event.sigev_notify == SIGEV_THREAD_ID ? event._sigev_un._tid : 0;
    alarm->info.si_timerid = id;
    alarm->info.si_value = event.sigev_value;
    return 0;
}

static struct alarm *posix_timer(int id)
{
    return id >= 0 ? alarm_find(id) : NULL;
}

static int write_itimerspec(user_address to, struct setting setting)
{
    struct itimerspec value = {time_to_timespec(setting.interval), time_to_timespec(setting.value)};
    return user_write(to, &value, sizeof value);
}

long sys_timer_settime(int id, int flags, user_address in, user_address out)
{
    struct alarm *alarm = posix_timer(id);
    if (!alarm)
        return -EINVAL;
    struct setting setting;
    int result = time_read_timespec(in, &setting.interval)
                     ?: time_read_timespec(in + sizeof(struct timespec), &setting.value);
    if (result < 0)
        return result;
    uint64_t now;
    if (setting.value && (flags & TIMER_ABSTIME) && time_read(alarm->clock, &now) == 0)
        setting.value = setting.value > now ? setting.value - now : 1;
    struct setting old = alarm_set(alarm, setting);
    return out ? write_itimerspec(out, old) : 0;
}

long sys_timer_gettime(int id, user_address out)
{
    const struct alarm *alarm = posix_timer(id);
    return alarm ? write_itimerspec(out, alarm_get(alarm)) : -EINVAL;
}

long sys_timer_getoverrun(int id)
{
    const struct alarm *alarm = posix_timer(id);
    return alarm ? alarm->overruns : -EINVAL;
}

long sys_timer_delete(int id)
{
    struct alarm *alarm = posix_timer(id);
    if (!alarm)
        return -EINVAL;
    alarm_delete(alarm);
    return 0;
}
