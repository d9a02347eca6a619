#include "guest/micro/process/scheduler.h"

#include "guest/micro/host/batch.h"
#include "guest/micro/host/session.h"
#include "guest/micro/host/vsock.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/memory/space.h"
#include "guest/micro/process/alarm.h"
#include "guest/micro/process/calls.h"
#include "guest/micro/x86/interrupts.h"
#include "guest/micro/x86/paging.h"

struct task *current;

static struct list run_queue;
static struct task *retired; /* freed once we are off its stack */
static uint64_t accounted_until;
static uint64_t slice_start, slice_end;
static bool idle;

void task_wake(struct task *task)
{
    if (!task->sleeping)
        return;
    task->sleeping = false;
    list_append(&run_queue, &task->run_link);
}

void scheduler_account(void)
{
    uint64_t now = time_monotonic();
    if (current && current->process && !idle) {
        current->cpu_time += now - accounted_until;
        current->process->cpu_time += now - accounted_until;
    }
    accounted_until = now;
}

void scheduler_excuse(void)
{
    accounted_until = time_monotonic();
}

/* Takes in the timers and the host's messages, which may wake tasks. */
static void attend(bool interrupted)
{
    const struct link *last = run_queue.last;
    if (interrupted) {
        scheduler_account();
        timers_run();
    }
    do
        session_poll();
    while (vsock_listen(idle && list_is_empty(&run_queue)));
    if (run_queue.last != last)
        slice_end = slice_start + SHORT_TIME_SLICE;
}

static struct task *take_next(void)
{
    idle = true;
    if (list_is_empty(&run_queue))
        batch_flush();
    attend(interrupts_take());
    while (list_is_empty(&run_queue)) {
        interrupts_wake_by(timers_next());
        interrupts_wait();
        attend(interrupts_take());
    }
    struct task *next = LIST_ITEM(run_queue.first, struct task, run_link);
    list_remove(&run_queue, &next->run_link);
    idle = false;
    slice_start = accounted_until = time_monotonic();
    slice_end = slice_start + TIME_SLICE;
    return next;
}

static void free_retired(void)
{
    if (retired) {
        cpu_context_free(&retired->context);
        heap_free(retired);
        retired = NULL;
    }
}

/* With nothing to run, the CPU idles on the stack of the task that ran last. */
static void run_next(void)
{
    struct task *previous = current;
    scheduler_account();
    current = take_next();
    if (current != previous)
        cpu_switch(&previous->context, &current->context);
}

void scheduler_start(void)
{
    struct cpu_context boot = {0};
    current = take_next();
    cpu_switch(&boot, &current->context);
    panic("the boot stack was resumed");
}

void task_block(void)
{
    current->sleeping = true;
    run_next();
}

void scheduler_retire(void)
{
    free_retired();
    retired = current;
    run_next();
    panic("a task ran after its end");
}

static void yield(void)
{
    list_append(&run_queue, &current->run_link);
    run_next();
}

long sys_sched_yield(void)
{
    yield();
    return 0;
}

/* RLIMIT_CPU: SIGXCPU each second from the soft limit, SIGKILL at the hard one. */
static void enforce_cpu_limit(struct process *process)
{
    struct rlimit *limit = &process->limits[RLIMIT_CPU];
    uint64_t seconds = process->cpu_time / SECOND;
    if (seconds >= limit->rlim_max) {
        signal_from_kernel(process, SIGKILL);
    } else if (seconds >= limit->rlim_cur) {
        signal_from_kernel(process, SIGXCPU);
        limit->rlim_cur++;
    }
    if (limit->rlim_cur != RLIM_INFINITY)
        interrupts_wake_by(time_after(SECOND - process->cpu_time % SECOND));
}

void scheduler_before_agent(void)
{
    /* Ending a folder sends a packet, and so may the faults on a signal's stack. */
    do {
        attend(interrupts_take());
        if (!list_is_empty(&run_queue) && time_monotonic() >= slice_end)
            yield();
        session_change_folders();
        enforce_cpu_limit(current->process);
        signal_deliver();
    } while (!vsock_is_listening());
    free_retired();
    alarms_resume(current->process);
    interrupts_wake_by(min_of(timers_next(), list_is_empty(&run_queue) ? FOREVER : slice_end));
    paging_enter(current->process->space->root);
}
