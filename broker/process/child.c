#include "broker/process/child.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "broker/judge.h"
#include "broker/process/jailer.h"
#include "broker/process/spawn.h"
#include "support/clock.h"

/* How long a program may outlive its capability. */
#define LIVENESS_INTERVAL (100 * MILLISECOND)
/* A keeper that takes longer at the end of the run finishes by itself. */
#define LAST_WAIT (2 * SECOND)

struct child {
    struct broker *broker;
    struct child *next;
    struct keeper keeper;
    struct watch control; /* its fd is -1 once the keeper is gone */
    struct timer liveness;
    bool is_revoked;
    void (*ended)(void *owner, const struct child_ending *ending); /* NULL once released */
    void *owner;
};

static void forget_keeper(struct child *child)
{
    struct jailer *jailer = child->broker->services->jailer;
    struct child **place = &jailer->children;
    while (*place != child)
        place = &(*place)->next;
    *place = child->next;
    jailer->child_count--;
    loop_disarm(child->broker->loop, &child->liveness);
    loop_unwatch(child->broker->loop, &child->control);
    fd_release(&child->control.fd);
}

static void free_child(struct child *child)
{
    fd_release(&child->keeper.home);
    free(child);
}

/* A keeper's answer is the last thing that it does, so the wait for it is short. */
static struct child_ending collect(const struct child *child)
{
    struct child_ending ending;
    if (TEMP_FAILURE_RETRY(recv(child->control.fd, &ending, sizeof ending, 0)) != sizeof ending) {
        ending = (struct child_ending){.cause = CHILD_FAILED};
        error_set(&ending.error, ERROR_IO, KEEPER_FILE " was killed, or is of another version");
    }
    TEMP_FAILURE_RETRY(waitpid(child->keeper.pid, NULL, 0));
    if (ending.cause == CHILD_STOPPED && child->is_revoked)
        ending.cause = CHILD_REVOKED;
    return ending;
}

static void charge(struct broker *broker, uint64_t cpu_time)
{
    struct jailer *jailer = broker->services->jailer;
    jailer->cpu_time += cpu_time;
    judge_charge(broker, QUOTA_CPU_SECONDS, jailer->cpu_time / SECOND);
    jailer->cpu_time %= SECOND;
}

static void on_answer(struct watch *watch, uint32_t events)
{
    (void)events;
    struct child *child = CONTAINER_OF(watch, struct child, control);
    struct child_ending ending = collect(child);
    forget_keeper(child);
    charge(child->broker, ending.cpu_time);
    if (child->ended)
        child->ended(child->owner, &ending);
    else
        free_child(child);
}

static void check_liveness(struct timer *timer)
{
    struct child *child = CONTAINER_OF(timer, struct child, liveness);
    uint64_t now = clock_monotonic();
    for (size_t i = 0; i < child->keeper.capability_count; i++)
        child->is_revoked |=
            capability_check_live(child->keeper.capabilities[i], now) != REASON_ALLOWED;
    if (child->is_revoked)
        child_stop(child);
    else
        loop_arm(child->broker->loop, timer, now + LIVENESS_INTERVAL);
}

void children_check(struct broker *broker)
{
    const struct jailer *jailer = broker->services->jailer;
    for (struct child *each = jailer ? jailer->children : NULL; each; each = each->next)
        check_liveness(&each->liveness);
}

static bool check_pin(const struct program *program, struct error *error)
{
    return program_matches_pin(program) ||
           fail(error, ERROR_VERIFICATION,
                "%s has the SHA-256 %s, not the one that the config pins", program->executable.path,
                digest_hex(&program->executable.sha256).text);
}

static bool check_unchanged(struct executable *executable, struct error *error)
{
    enum executable_state state = EXECUTABLE_PENDING;
    while (state == EXECUTABLE_PENDING)
        state = executable_check(executable);
    return state == EXECUTABLE_SAME ||
           fail(error, ERROR_VERIFICATION, "%s has changed since the launch", executable->path);
}

struct child *child_start(struct broker *broker, const struct child_options *options,
                          struct child_pipes *pipes, struct error *error)
{
    struct program *program = options->program;
    INVARIANT(options->ended && options->arguments.count > 0 &&
              !(options->listens && program->settings.online));
    struct jailer *jailer = broker->services->jailer;
    AUTO_FREE struct child *child = memory_new(1, sizeof *child);
    if (!check_pin(program, error) || !check_unchanged(&program->executable, error) ||
        !check_unchanged(&jailer->keeper, error) ||
        !keeper_spawn(&child->keeper, broker, options, pipes, error)) {
        error_prefix(error, "cannot start %s", program->label);
        return NULL;
    }
    child->broker = broker;
    child->next = jailer->children;
    child->control = (struct watch){.fd = child->keeper.control, .ready = on_answer};
    child->liveness.expired = check_liveness;
    child->ended = options->ended;
    child->owner = options->owner;
    jailer->children = child;
    jailer->child_count++;

    loop_arm(broker->loop, &child->liveness, clock_monotonic() + LIVENESS_INTERVAL);
    struct error failure;
    if (!loop_watch(broker->loop, &child->control, EPOLLIN, &failure))
        broker_fail(broker, &failure);
    return TAKE(child);
}

int child_home(const struct child *child)
{
    return child->keeper.home;
}

void child_stop(struct child *child)
{
    loop_disarm(child->broker->loop, &child->liveness);
    if (child->control.fd >= 0)
        shutdown(child->control.fd, SHUT_WR);
}

void child_release(struct child **address)
{
    struct child *child = TAKE(*address);
    if (!child)
        return;
    child->ended = NULL;
    child_stop(child);
    if (child->control.fd < 0)
        free_child(child);
}

void child_ending_describe(const struct child_ending *ending, cJSON *details)
{
    if (ending->cause == CHILD_EXITED)
        json_add_integer(details, "exit_code", ending->value);
    else if (ending->cause == CHILD_SIGNALLED)
        json_add_integer(details, "signal", ending->value);
    else if (ending->cause == CHILD_FAILED)
        json_add_string(details, "error", strerrorname_np(ending->error.system_code ?: EIO));
    json_add_u64(details, "cpu_ms", ending->cpu_time / MILLISECOND);
}

static bool answers_by(const struct child *child, uint64_t deadline)
{
    uint64_t now = clock_monotonic();
    struct pollfd answer = {.fd = child->control.fd, .events = POLLIN};
    return poll(&answer, 1, now < deadline ? (int)((deadline - now) / MILLISECOND) : 0) > 0;
}

void children_await_revoked(const struct broker *broker)
{
    const struct jailer *jailer = broker->services->jailer;
    uint64_t deadline = clock_monotonic() + LAST_WAIT;
    for (const struct child *each = jailer ? jailer->children : NULL; each; each = each->next) {
        if (each->is_revoked)
            answers_by(each, deadline);
    }
}

void children_await(struct broker *broker)
{
    struct jailer *jailer = broker->services->jailer;
    if (!jailer)
        return;
    uint64_t deadline = clock_monotonic() + LAST_WAIT;
    for (struct child *child = jailer->children, *next; child; child = next) {
        INVARIANT(!child->ended);
        next = child->next;
        if (answers_by(child, deadline))
            collect(child);
        forget_keeper(child);
        free_child(child);
    }
}
