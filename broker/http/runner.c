/* A runner's life: started, found, asked until it is healthy, and at last ended. */
#include "broker/http/runner.h"

#include <errno.h>
#include <fcntl.h>
#include <http_parser.h>
#include <unistd.h>

#include "broker/state.h"
#include "support/clock.h"
#include "support/text.h"

#define LOOK_INTERVAL (20 * MILLISECOND)
#define LOAD_MINUTES 10
#define LOG_PIECE (16 * KIB)
#define LAST_WORDS 400

void runner_stop_waiting(struct runner_waiter *waiter)
{
    struct runner *runner = TAKE(waiter->runner);
    if (!runner)
        return;
    struct runner_waiter **place = &runner->waiters;
    while (*place != waiter)
        place = &(*place)->next;
    *place = waiter->next;
}

static void tell_waiters(struct runner *runner, const struct error *failure)
{
    while (runner->waiters) {
        struct runner_waiter *waiter = runner->waiters;
        runner_stop_waiting(waiter);
        waiter->done(waiter, failure);
    }
}

static void log_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    struct runner *runner = CONTAINER_OF(watch, struct runner_log, watch)->runner;
    struct buffer *words = &runner->last_words;
    ssize_t count = read(watch->fd, buffer_reserve(words, LOG_PIECE), LOG_PIECE);
    if (count > 0)
        buffer_commit(words, (size_t)count);
    else if (count == 0 || errno != EAGAIN)
        loop_unwatch(runner->broker->loop, watch);
    if (words->length > LAST_WORDS)
        buffer_drop_front(words, words->length - LAST_WORDS);
}

void runner_stop(struct runner *runner)
{
    if (!runner->child)
        return;
    child_release(&runner->child);
    transfer_cancel(&runner->probe);
    loop_disarm(runner->broker->loop, &runner->timer);
    for (size_t i = 0; i < COUNT_OF(runner->logs); i++) {
        loop_unwatch(runner->broker->loop, &runner->logs[i].watch);
        fd_release(&runner->logs[i].watch.fd);
    }
    fd_release(&runner->upstream->socket_file);
    runner->is_ready = false;
}

/* What the runner said is for the operator alone: it names the host's files. */
static void give_up(struct runner *runner, const char *cause)
{
    struct broker *broker = runner->broker;
    struct span words = text_trim(buffer_span(&runner->last_words));
    AUTO_FREE char *line =
        string_format("the runner of the model %s failed: %s%s%.*s", runner->name, cause,
                      words.length ? "; its last words: " : "", (int)words.length,
                      words.length ? (const char *)words.data : "");
    if (!runner->has_failed_before && broker->events.trouble)
        broker->events.trouble(broker->owner, line);
    runner->has_failed_before = true;
    runner_stop(runner);
    struct error failure;
    error_set(&failure, ERROR_IO, "the runner of the model %s failed; rvm's own output says why",
              runner->name);
    tell_waiters(runner, &failure);
}

static void on_exit_of_child(void *owner, const struct child_ending *ending)
{
    struct runner *runner = owner;
    for (size_t i = 0; i < COUNT_OF(runner->logs); i++)
        log_ready(&runner->logs[i].watch, 0);
    AUTO_FREE char *cause = string_format(
        "it ended with %s %d", ending->cause == CHILD_EXITED ? "status" : "signal", ending->value);
    give_up(runner, ending->cause == CHILD_FAILED ? ending->error.text : cause);
}

static void look_again(struct runner *runner)
{
    loop_arm(runner->broker->loop, &runner->timer, clock_monotonic() + LOOK_INTERVAL);
}

static void on_probe_head(void *owner, unsigned status, struct span headers)
{
    (void)headers;
    struct runner *runner = owner;
    transfer_cancel(&runner->probe);
    runner->is_ready = status == HTTP_STATUS_OK;
    if (!runner->is_ready) {
        look_again(runner);
        return;
    }
    loop_disarm(runner->broker->loop, &runner->timer);
    tell_waiters(runner, NULL);
}

static void on_probe_end(void *owner, const struct error *failure)
{
    (void)failure;
    struct runner *runner = owner;
    runner->probe = NULL;
    look_again(runner);
}

/* Once the socket has no name, only who holds this descriptor can connect to it. */
static bool take_socket(struct runner *runner)
{
    int home = child_home(runner->child);
    AUTO_FD int file = openat(home, RUNNER_SOCKET, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0 || !S_ISSOCK(status.st_mode) ||
        unlinkat(home, RUNNER_SOCKET, 0) < 0)
        return false;
    runner->upstream->socket_file = fd_take(&file);
    return true;
}

static void look(struct timer *timer)
{
    static const struct transfer_events events = {.head = on_probe_head, .ended = on_probe_end};
    static const struct upstream_request health = {.method = "GET", .target = "/health"};
    struct runner *runner = CONTAINER_OF(timer, struct runner, timer);
    if (clock_monotonic() >= runner->deadline) {
        give_up(runner, "it took too long to load the weights");
        return;
    }
    if (runner->upstream->socket_file < 0 && !take_socket(runner)) {
        look_again(runner);
        return;
    }
    struct error error;
    loop_arm(runner->broker->loop, timer, runner->deadline);
    runner->probe =
        upstream_send(runner->upstream, runner->broker->loop, &health, &events, runner, &error);
    if (!runner->probe)
        give_up(runner, error.text);
}

static bool start(struct runner *runner, struct error *error)
{
    struct child_options options = {
        .program = runner->program,
        .arguments = runner->arguments,
        .ended = on_exit_of_child,
        .owner = runner,
        .handed = runner->weights.image.fd,
        .without_folders = true,
        .listens = true,
    };
    struct child_pipes pipes;
    buffer_truncate(&runner->last_words, 0);
    runner->child = child_start(runner->broker, &options, &pipes, error);
    if (!runner->child)
        return false;
    fd_release(&pipes.input);
    runner->logs[0] = (struct runner_log){{.fd = pipes.output, .ready = log_ready}, runner};
    runner->logs[1] = (struct runner_log){{.fd = pipes.errors, .ready = log_ready}, runner};
    runner->timer.expired = look;
    runner->deadline = clock_monotonic() + 60 * SECOND * LOAD_MINUTES;
    look_again(runner);
    return loop_watch(runner->broker->loop, &runner->logs[0].watch, EPOLLIN, error) &&
           loop_watch(runner->broker->loop, &runner->logs[1].watch, EPOLLIN, error);
}

void runner_await(struct runner *runner, struct broker *broker, struct runner_waiter *waiter)
{
    runner->broker = broker;
    waiter->runner = runner;
    waiter->next = runner->waiters;
    runner->waiters = waiter;
    struct error error;
    if (runner->is_ready)
        tell_waiters(runner, NULL);
    else if (!runner->child && !start(runner, &error))
        give_up(runner, error.text);
}
