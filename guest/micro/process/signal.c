/* Sending signals, and acting on them. */
#include "guest/micro/process/signal.h"

#include <poll.h>
#include <sys/wait.h>

#include "guest/micro/memory/heap.h"
#include "guest/micro/process/exit.h"
#include "guest/micro/process/scheduler.h"

#define FIRST_REALTIME 32
#define LONGEST_QUEUE 4096
#define STATUS_CONTINUED 0xffff

#define IGNORED_BY_DEFAULT \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))
#define STOP_BY_DEFAULT \
    (SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))
#define FROM_FAULTS                                                                       \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | \
     SIGNAL_BIT(SIGTRAP))

struct queued_signal {
    struct link link;
    siginfo_t info;
};

struct wait_queue signal_arrivals;

bool signal_is_ignored(const struct process *process, int number)
{
    user_address handler = process->actions[number - 1].handler;
    return handler == (uintptr_t)SIG_IGN ||
           (handler == (uintptr_t)SIG_DFL && (SIGNAL_BIT(number) & IGNORED_BY_DEFAULT));
}

void signal_reset_handlers(struct process *process)
{
    for (size_t i = 0; i < SIGNAL_COUNT; i++) {
        bool ignored = process->actions[i].handler == (uintptr_t)SIG_IGN;
        process->actions[i] = (struct signal_action){.handler = ignored ? (uintptr_t)SIG_IGN : 0};
    }
}

static void dequeue(struct signal_queue *queue, struct queued_signal *signal)
{
    list_remove(&queue->signals, &signal->link);
    queue->length--;
    heap_free(signal);
}

void signal_discard(struct signal_queue *queue, uint64_t set)
{
    list_for_each (signal, &queue->signals, struct queued_signal, link) {
        if (SIGNAL_BIT(signal->info.si_signo) & set)
            dequeue(queue, signal);
    }
    queue->set &= ~set;
}

void signal_discard_everywhere(struct process *process, uint64_t set)
{
    signal_discard(&process->pending, set);
    list_for_each (task, &process->tasks, struct task, link)
        signal_discard(&task->pending, set);
}

static void choose(struct task *task)
{
    task->signalled = true;
    task_wake(task);
}

/* The oldest task that will take it, as on Linux: Python counts on its main thread being woken. */
void signal_route(struct process *process)
{
    uint64_t unclaimed = process->pending.set;
    list_for_each (task, &process->tasks, struct task, link) {
        if (!unclaimed)
            break;
        if (!task->doomed && (unclaimed & ~task->blocked)) {
            choose(task);
            unclaimed &= task->blocked;
        }
    }
}

static void change_state(struct process *process, enum process_state state, int status, int code)
{
    process->state = state;
    process->wait_status = status;
    process->unreported = true;
    exit_notify_parent(process, code);
}

static void resume(struct process *process)
{
    signal_discard_everywhere(process, STOP_BY_DEFAULT);
    if (process->state != PROCESS_STOPPED)
        return;
    change_state(process, PROCESS_RUNNING, STATUS_CONTINUED, CLD_CONTINUED);
    list_for_each (task, &process->tasks, struct task, link)
        task_wake(task);
}

int signal_send(struct process *process, struct task *task, const siginfo_t *info)
{
    int number = info->si_signo;
    uint64_t bit = SIGNAL_BIT(number);
    if (number == SIGKILL)
        exit_process(process, SIGKILL);
    if (process->state >= PROCESS_EXITING)
        return 0;
    if (number == SIGCONT)
        resume(process);
    else if (bit & STOP_BY_DEFAULT)
        signal_discard_everywhere(process, SIGNAL_BIT(SIGCONT));

    /* A blocked signal is kept even if ignored: its handler may change, or sigwait may want it. */
    const struct task *first = task ? task : CONTAINER_OF(process->tasks.first, struct task, link);
    struct signal_queue *queue = task ? &task->pending : &process->pending;
    if ((signal_is_ignored(process, number) && !(first->blocked & bit)) ||
        (number < FIRST_REALTIME && (queue->set & bit)))
        return 0;
    if (number >= FIRST_REALTIME && queue->length >= LONGEST_QUEUE)
        return -EAGAIN;

    struct queued_signal *signal = heap_new(sizeof *signal);
    signal->info = *info;
    list_append(&queue->signals, &signal->link);
    queue->length++;
    queue->set |= bit;
    if (!task)
        signal_route(process);
    else if (!(task->blocked & bit))
        choose(task);
    wait_queue_wake(&signal_arrivals, POLLIN);
    return 0;
}

void signal_raise(int number)
{
    siginfo_t info = {.si_signo = number, .si_code = SI_USER};
    info.si_pid = current->process->id;
    signal_send(current->process, current, &info);
}

void signal_from_kernel(struct process *process, int number)
{
    signal_send(process, NULL, &(siginfo_t){.si_signo = number, .si_code = SI_KERNEL});
}

void signal_force(int number, int code, user_address address)
{
    struct process *process = current->process;
    if ((current->blocked & SIGNAL_BIT(number)) || signal_is_ignored(process, number))
        exit_process(process, number);
    siginfo_t info = {.si_signo = number, .si_code = code};
    info.si_addr = (void *)address;
    signal_send(process, current, &info);
}

uint64_t signal_pending(void)
{
    return current->pending.set | current->process->pending.set;
}

bool signal_interrupts(const struct task *task)
{
    uint64_t waiting = task->pending.set | task->process->pending.set;
    return task->doomed || (task->signalled && (waiting & ~task->blocked));
}

static bool take_from(struct signal_queue *queue, uint64_t set, siginfo_t *info)
{
    set &= queue->set;
    if (!set)
        return false;
    int number = __builtin_ctzll(set & FROM_FAULTS ?: set) + 1;
    bool taken = false;
    list_for_each (signal, &queue->signals, struct queued_signal, link) {
        if (signal->info.si_signo != number)
            continue;
        if (taken)
            return true;
        *info = signal->info;
        dequeue(queue, signal);
        taken = true;
    }
    queue->set &= ~SIGNAL_BIT(number);
    return taken;
}

bool signal_take(uint64_t set, siginfo_t *info)
{
    return take_from(&current->pending, set, info) ||
           take_from(&current->process->pending, set, info);
}

void signal_set_blocked(uint64_t set)
{
    uint64_t unblocked = current->blocked & ~set;
    current->blocked = set & ~SIGNALS_UNBLOCKABLE;
    current->signalled |= (signal_pending() & unblocked) != 0;
    signal_route(current->process);
}

/* Settles the result of a call that a signal cut short. `action` is the handler about to run. */
static void settle_call(const struct signal_action *action)
{
    long number = current->call;
    current->call = -1;
    long result = cpu_call_result();
    bool cut_short = number >= 0 && (result == -ERESTART_CALL || result == -ERESTART_UNHANDLED);
    /* An interrupt may come before the call has started again, and changes nothing. */
    if (number >= 0 || action)
        current->call_is_restarted = cut_short && !action;
    if (!cut_short)
        return;
    if (!action || (result == -ERESTART_CALL && (action->flags & SA_RESTART)))
        cpu_restart_call(number);
    else
        cpu_set_call_result(-EINTR);
}

static void run_handler(struct signal_action *action, const siginfo_t *info)
{
    int number = info->si_signo;
    settle_call(action);
    stack_t alternate = signal_stack_status();
    user_address stack = cpu_agent_stack();
    if ((action->flags & SA_ONSTACK) && !(alternate.ss_flags & (SS_DISABLE | SS_ONSTACK)))
        stack = (uintptr_t)alternate.ss_sp + alternate.ss_size;

    uint64_t earlier = current->restore_blocked ? current->blocked_before_call : current->blocked;
    if (cpu_enter_handler(action, info, stack, earlier, &alternate) < 0) {
        if (number == SIGSEGV)
            exit_process(current->process, SIGSEGV);
        signal_force(SIGSEGV, SI_KERNEL, 0);
        return;
    }
    current->restore_blocked = false;
    uint64_t itself = action->flags & SA_NODEFER ? 0 : SIGNAL_BIT(number);
    signal_set_blocked(current->blocked | action->mask | itself);
    if (action->flags & SA_RESETHAND)
        action->handler = (uintptr_t)SIG_DFL;
}

static void act_on(const siginfo_t *info)
{
    struct process *process = current->process;
    int number = info->si_signo;
    struct signal_action *action = &process->actions[number - 1];
    if (signal_is_ignored(process, number))
        return;
    if (action->handler != (uintptr_t)SIG_DFL)
        run_handler(action, info);
    else if (SIGNAL_BIT(number) & STOP_BY_DEFAULT)
        change_state(process, PROCESS_STOPPED, W_STOPCODE(number), CLD_STOPPED);
    else
        exit_process(process, number);
}

void signal_deliver(void)
{
    for (;;) {
        siginfo_t info;
        if (current->doomed) {
            exit_task();
        } else if (current->process->state == PROCESS_STOPPED) {
            task_block();
        } else if (current->signalled && signal_take(~current->blocked, &info)) {
            act_on(&info);
        } else if (current->restore_blocked) {
            current->restore_blocked = false;
            signal_set_blocked(current->blocked_before_call);
        } else {
            break;
        }
    }
    current->signalled = false;
    settle_call(NULL);
}
