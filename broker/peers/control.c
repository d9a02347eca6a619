#include "broker/peers/control.h"

#include <errno.h>
#include <sys/socket.h>

#include "support/clock.h"

/* After the host has run out of descriptors or memory. */
#define RETRY_DELAY (100 * MILLISECOND)

void control_refuse(int socket, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = string_format_list(format, arguments);
    va_end(arguments);
    AUTO_JSON cJSON *head = json_new_object();
    json_add_integer(head, "error", code);
    json_add_string(head, "message", message);
    packet_tell(socket, head);
}

void control_answer(int socket, const cJSON *head)
{
    int status = packet_send(socket, &(struct packet){.head = (cJSON *)head});
    if (status)
        control_refuse(socket, status, "the supervisor cannot send its answer: %s",
                       strerror(status));
}

void control_agree(int socket)
{
    AUTO_JSON cJSON *head = json_new_object();
    packet_tell(socket, head);
}

static void dismiss(struct control_caller *caller)
{
    if (!caller->control)
        return;
    loop_unwatch(TAKE(caller->control)->loop, &caller->watch);
    fd_release(&caller->watch.fd);
}

static void request_release(struct control_request *request)
{
    packet_release(&request->packet);
    fd_release(&request->socket);
}

static void on_request(struct watch *watch, uint32_t events)
{
    struct control_caller *caller = CONTAINER_OF(watch, struct control_caller, watch);
    struct control *control = caller->control;
    AUTO(request_release) struct control_request request = {.socket = -1};
    int status = packet_receive(watch->fd, &request.packet);
    if (status == EAGAIN)
        return;
    loop_unwatch(control->loop, watch);
    request.socket = fd_take(&watch->fd);
    caller->control = NULL;

    /* A caller that gave up waiting has reported a failure, so its request must not be served. */
    if (events & EPOLLHUP)
        return;
    if (status == EMFILE)
        control_refuse(request.socket, status,
                       "the partition's supervisor is out of descriptors; raise its `ulimit -n`");
    else if (status)
        control_refuse(request.socket, status,
                       "the partition's supervisor speaks version %d of the control protocol; use "
                       "the rvm that started it",
                       PACKET_VERSION);
    else
        control->serve(control, &request);
}

static struct control_caller *free_place(struct control *control)
{
    for (size_t i = 0; i < CONTROL_MAX_CALLERS; i++) {
        if (!control->callers[i].control)
            return &control->callers[i];
    }
    struct control_caller *silent =
        &control->callers[control->next_displaced++ % CONTROL_MAX_CALLERS];
    dismiss(silent);
    return silent;
}

static void on_retry(struct timer *timer)
{
    struct control *control = CONTAINER_OF(timer, struct control, retry);
    struct error error;
    if (!loop_watch(control->loop, &control->listener, EPOLLIN, &error))
        loop_arm(control->loop, timer, clock_monotonic() + RETRY_DELAY);
}

static void on_caller(struct watch *watch, uint32_t events)
{
    (void)events;
    struct control *control = CONTAINER_OF(watch, struct control, listener);
    AUTO_FD int fd = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0 && errno != EAGAIN) {
        loop_unwatch(control->loop, watch);
        loop_arm(control->loop, &control->retry, clock_monotonic() + RETRY_DELAY);
    }
    if (fd < 0 || !run_folder_is_owner(fd))
        return;
    struct control_caller *caller = free_place(control);
    *caller = (struct control_caller){{.fd = fd_take(&fd), .ready = on_request}, control};
    struct error error;
    if (!loop_watch(control->loop, &caller->watch, EPOLLIN, &error))
        dismiss(caller);
}

bool control_open(struct control *control, const char *name, const char *id, struct error *error)
{
    control->retry.expired = on_retry;
    control->listener.ready = on_caller;
    control->listener.fd = run_folder_enter(&control->entry, name, id, error);
    return control->listener.fd >= 0 &&
           loop_watch(control->loop, &control->listener, EPOLLIN, error);
}

void control_close(struct control *control)
{
    if (!control->entry.id)
        return;
    for (size_t i = 0; i < CONTROL_MAX_CALLERS; i++)
        dismiss(&control->callers[i]);
    loop_disarm(control->loop, &control->retry);
    loop_unwatch(control->loop, &control->listener);
    fd_release(&control->listener.fd);
    run_folder_leave(&control->entry);
}
