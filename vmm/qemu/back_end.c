#include "vmm/qemu/back_end.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "vmm/control.h"
#include "vmm/qemu/firmware_x86.h"

/* QEMU says one of these, and then leaves the machine paused for ever. */
static const struct {
    const char *words;
    enum vmm_stop stop;
} fatal_words[] = {
    {"KVM internal error", VMM_STOP_EMULATION_FAILURE},
    {"KVM: entry failed", VMM_STOP_HOST_FAULT},
    {"KVM: unknown exit", VMM_STOP_HOST_FAULT},
    {"kvm run failed", VMM_STOP_HOST_FAULT},
};

/* Without ACPI, Linux can only say one of these and halt, which QEMU does not report. */
static const char *const halting_words[] = {
    "reboot: System halted",
    "reboot: Power down",
    "reboot: Power off not available",
};

bool back_end_open(struct back_end *back_end, int control, const struct board *board,
                   int theirs[PIPE_COUNT], struct error *error)
{
    back_end->control = control;
    back_end->board = board;
    int *ours[] = {&back_end->log, &back_end->panic, &back_end->output};
    for (size_t i = 0; i < COUNT_OF(ours); i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) < 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0)
            return fail_errno(error, "cannot make a pipe for QEMU");
        *ours[i] = ends[0];
        theirs[i] = ends[1];
    }
    return vsock_open(&back_end->vsock, error);
}

/* Reads once, and closes the pipe at its end. */
static struct span take(int *pipe, char *room, size_t size)
{
    ssize_t length = *pipe < 0 ? -1 : read(*pipe, room, size);
    if (length == 0)
        fd_release(pipe);
    return span_of(room, length < 0 ? 0 : (size_t)length);
}

/* Only the guest's root can forge these words, and it can halt too. */
static void follow_log(struct back_end *back_end, struct span text)
{
    char *latest = back_end->latest_log;
    size_t size = sizeof back_end->latest_log;
    for (size_t at = 0; at < text.length; at++) {
        if (text.data[at] == '\n') {
            for (size_t i = 0; i < COUNT_OF(halting_words); i++)
                back_end->has_halted |=
                    memmem(latest, size, halting_words[i], strlen(halting_words[i])) != NULL;
        }
        memmove(latest, &latest[1], size - 1);
        latest[size - 1] = (char)text.data[at];
    }
}

/* False once nothing more is waiting, or wanted. */
static bool take_log(struct back_end *back_end)
{
    char room[VMM_MAX_TEXT];
    struct span text = take(&back_end->log, room, sizeof room);
    if (back_end->board->guest == VMM_GUEST_LINUX)
        follow_log(back_end, text);
    text.length = size_min(text.length, VMM_MAX_LOG - back_end->logged);
    back_end->logged += text.length;
    if (text.length > 0)
        notice_send(back_end->control, (struct notice){.kind = VMM_LOG}, text);
    return text.length > 0;
}

static void take_words(struct back_end *back_end)
{
    char room[sizeof back_end->words];
    struct span text = take(&back_end->output, room, sizeof room - 1);
    if (text.length == 0)
        return;
    size_t kept = strlen(back_end->words);
    if (kept + text.length >= sizeof back_end->words)
        kept = 0;
    memcpy(back_end->words + kept, text.data, text.length);
    back_end->words[kept + text.length] = '\0';
}

/* As one line. */
static const char *last_words(struct back_end *back_end)
{
    take_words(back_end);
    for (char *end; (end = strchr(back_end->words, '\n'));)
        *end = end[1] ? ' ' : '\0';
    return back_end->words[0] ? back_end->words : "it gave no reason, so it may have been killed";
}

bool back_end_await(struct back_end *back_end, int socket, struct error *error)
{
    while (back_end->output >= 0) {
        struct pollfd sources[] = {{socket, POLLIN, 0}, {back_end->output, POLLIN, 0}};
        INVARIANT(TEMP_FAILURE_RETRY(poll(sources, COUNT_OF(sources), -1)) > 0);
        if (sources[1].revents)
            take_words(back_end);
        else if (sources[0].revents == POLLIN)
            return true;
        else
            socket = -1;
    }
    return fail(error, ERROR_TARGET, "QEMU could not build the machine: %s", last_words(back_end));
}

static bool take_order(struct back_end *back_end, enum order_kind *kind, struct error *error)
{
    struct order order;
    AUTO_ORDER_FILES struct order_files files = {0};
    if (!order_receive(back_end->control, &order, &files, error))
        return false;
    *kind = order.kind;
    if (order.kind == ORDER_START)
        return true;
    INVARIANT(order.kind == ORDER_SOCKET && files.count == 1);
    return vsock_add_spare(&back_end->vsock, fd_take(files.fds), error);
}

bool back_end_await_start(struct back_end *back_end, struct error *error)
{
    for (enum order_kind kind = ORDER_SOCKET; kind != ORDER_START;) {
        if (!take_order(back_end, &kind, error))
            return false;
    }
    return true;
}

static _Noreturn void stop(struct back_end *back_end, enum vmm_stop cause, const char *sentence,
                           const char *detail)
{
    while (take_log(back_end))
        continue;
    char *text = detail ? string_format("%s: %s", sentence, detail) : string_copy(sentence);
    notice_send(back_end->control, (struct notice){.kind = VMM_STOPPED, .detail = cause},
                span_of_string(text));
    _exit(EXIT_FAILURE);
}

/* Follows any call into the device: tells the guest and the supervisor what they are owed. */
static void settle(struct back_end *back_end, bool device_ok, const struct error *error)
{
    if (!device_ok && error->system_code == ECONNRESET)
        stop(back_end, VMM_STOP_HOST_FAULT, "QEMU has ended", last_words(back_end));
    if (!device_ok && error->system_code == 0)
        stop(back_end, VMM_STOP_DRIVER_FAULT, "the guest or QEMU misused the vsock device",
             error->text);
    if (!device_ok)
        stop(back_end, VMM_STOP_HOST_FAULT, error->text, NULL);
    vhost_user_interrupt(&back_end->vhost);
    for (; back_end->vsock.spares_taken > 0; back_end->vsock.spares_taken--)
        notice_send(back_end->control, (struct notice){.kind = VMM_WANTS_SOCKET}, span_of("", 0));
}

static void take_panic(struct back_end *back_end)
{
    char room;
    struct span byte = take(&back_end->panic, &room, 1);
    if (byte.length == 0)
        return;
    enum vmm_stop cause =
        byte.data[0] == FIRMWARE_WAS_RESET ? board_reset_cause(back_end->board) : VMM_STOP_PANIC;
    if (cause == VMM_STOP_TRIPLE_FAULT)
        stop(back_end, cause, "the guest triple-faulted", NULL);
    if (cause == VMM_STOP_POWER_OFF)
        stop(back_end, cause, "the guest restarted, or triple-faulted", NULL);
    stop(back_end, VMM_STOP_PANIC, "the guest's kernel panicked", NULL);
}

static void take_output(struct back_end *back_end)
{
    take_words(back_end);
    for (size_t i = 0; i < COUNT_OF(fatal_words); i++) {
        if (strstr(back_end->words, fatal_words[i].words))
            stop(back_end, fatal_words[i].stop, "QEMU cannot go on", fatal_words[i].words);
    }
}

/* In the order of service: what a guest sent comes before the news of its end. */
enum source {
    FROM_KICKS,
    FROM_SOCKETS,
    FROM_SUPERVISOR,
    FROM_LOG,
    FROM_PANIC,
    FROM_OUTPUT,
    FROM_FRONT_END,
    SOURCE_COUNT
};

static void serve(struct back_end *back_end, enum source source)
{
    struct error error;
    enum order_kind kind;
    if (source == FROM_KICKS)
        settle(back_end, vhost_user_take_kicks(&back_end->vhost, &error), &error);
    else if (source == FROM_SOCKETS)
        settle(back_end, vsock_poll(&back_end->vsock, &error), &error);
    else if (source == FROM_SUPERVISOR)
        settle(back_end, take_order(back_end, &kind, &error), &error);
    else if (source == FROM_LOG)
        take_log(back_end);
    else if (source == FROM_PANIC)
        take_panic(back_end);
    else if (source == FROM_OUTPUT)
        take_output(back_end);
    else
        settle(back_end, vhost_user_answer(&back_end->vhost, &error), &error);
}

void back_end_run(struct back_end *back_end)
{
    for (;;) {
        struct pollfd sources[SOURCE_COUNT] = {
            [FROM_KICKS] = {back_end->vhost.kicks, POLLIN, 0},
            [FROM_SOCKETS] = {back_end->vsock.epoll, POLLIN, 0},
            [FROM_SUPERVISOR] = {back_end->control, POLLIN, 0},
            [FROM_LOG] = {back_end->log, POLLIN, 0},
            [FROM_PANIC] = {back_end->panic, POLLIN, 0},
            [FROM_OUTPUT] = {back_end->output, POLLIN, 0},
            [FROM_FRONT_END] = {back_end->vhost.socket, POLLIN, 0},
        };
        INVARIANT(TEMP_FAILURE_RETRY(poll(sources, SOURCE_COUNT, -1)) > 0);
        for (enum source source = 0; source < SOURCE_COUNT; source++) {
            if (sources[source].revents)
                serve(back_end, source);
        }
        if (back_end->has_halted)
            stop(back_end, VMM_STOP_POWER_OFF, "the guest's kernel halted or powered off", NULL);
    }
}
