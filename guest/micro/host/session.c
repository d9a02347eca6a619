#include "guest/micro/host/session.h"

#include <poll.h>

#include "guest/micro/fs/fs.h"
#include "guest/micro/host/channel.h"
#include "guest/micro/host/command.h"
#include "guest/micro/host/freeze.h"
#include "guest/micro/ipc/remote.h"
#include "guest/micro/lib/random.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/exit.h"
#include "guest/micro/x86/interrupts.h"

#define LONGEST_REPORT 32
#define LONGEST_OUTPUT_FRAME (64 * KIB)
/* Output waits for this much room, so that a write as small as a pipe's atomic one goes whole. */
#define LEAST_OUTPUT_ROOM (PAGE_BYTES + sizeof(struct frame_header))
/* Kept free, or the end of a command whose reader is slow would stall the whole guest. */
#define EXIT_ROOM (sizeof(struct frame_header) + sizeof(struct frame_exit))

_Static_assert(FRAME_SEED_SIZE == RANDOM_SEED_SIZE, "the host's seed is the whole key");

struct folder_change {
    struct link link;
    struct frame frame;
};

struct session entry_session = {.references = 1};
static struct list folder_changes;
static bool started;

static void pass_on_changes(struct waiter *waiter, unsigned events)
{
    wait_queue_wake(&CONTAINER_OF(waiter, struct relay, waiter)->changes, events);
}

/* A command's two connections are asked for by its number. */
static int open_relayed(const struct session *session, enum channel_kind kind,
                        struct connection **connection, struct relay *relay)
{
    size_t length = session->number ? sizeof session->number : 0;
    int result = channel_open(kind, &session->number, length, connection);
    if (result == 0) {
        relay->waiter = (struct waiter){.notify = pass_on_changes};
        wait_queue_join(vsock_changes(*connection), &relay->waiter);
    }
    return result;
}

static void close_relayed(struct connection **connection, struct relay *relay)
{
    if (*connection) {
        wait_queue_leave(vsock_changes(*connection), &relay->waiter);
        vsock_close(*connection);
        *connection = NULL;
    }
    wait_queue_wake(&relay->changes, 0);
}

void session_open(void)
{
    struct session *session = &entry_session;
    int result =
        open_relayed(session, CHANNEL_SESSION, &session->connection, &session->output_relay);
    if (result < 0)
        panic("the supervisor refuses a session: error %d", -result);
}

struct session *session_open_command(uint32_t number)
{
    struct session *session = heap_new(sizeof *session);
    session->references = 1;
    session->number = number;
    if (open_relayed(session, CHANNEL_EXEC, &session->connection, &session->output_relay) == 0)
        return session;
    session_drop(session);
    return NULL;
}

int session_open_input(struct session *session)
{
    if (session->input_is_old) {
        session->input_is_old = false;
        return channel_reopen(CHANNEL_STDIN, NULL, 0, session->input);
    }
    if (session->input || !session->connection)
        return 0;
    enum channel_kind kind = session->number ? CHANNEL_EXEC_INPUT : CHANNEL_STDIN;
    int result = open_relayed(session, kind, &session->input, &session->input_relay);
    return result == -ENOENT ? 0 : result;
}

void session_close(struct session *session)
{
    close_relayed(&session->connection, &session->output_relay);
    close_relayed(&session->input, &session->input_relay);
}

void session_drop(struct session *session)
{
    if (--session->references == 0)
        heap_free(session);
}

void frame_release(struct frame *frame)
{
    heap_free(frame->body);
    *frame = (struct frame){0};
}

static void act_on(struct session *session, const struct frame *frame)
{
    uint64_t value = 0;
    memcpy(&value, frame->body, min_of(frame->length, sizeof value));
    if (frame->type == FRAME_CLOCK) {
        time_set_wall(value);
    } else if (frame->type == FRAME_SEED && frame->length == FRAME_SEED_SIZE) {
        random_seed((const uint8_t *)frame->body);
    } else if (frame->type == FRAME_LOOPBACK) {
        remote_add_loopback((const struct frame_loopback *)frame->body);
    } else if (frame->type == FRAME_SIGNAL && value > 0 && value <= SIGNAL_COUNT) {
        if (session->process)
            signal_from_kernel(session->process, (int)value);
    } else if (frame->type == FRAME_OUTPUT_CLOSED &&
               value - FRAME_STDOUT < COUNT_OF(session->output_closed)) {
        session->output_closed[value - FRAME_STDOUT] = true;
        wait_queue_wake(&session->output_relay.changes, POLLERR);
    } else if (frame->type == FRAME_EXEC) {
        command_start((uint32_t)value);
    }
}

bool session_receive(struct session *session, struct frame *frame)
{
    struct frame_header header;
    frame_release(frame);
    if (channel_receive(session->connection, &header, sizeof header) < 0)
        return false;
    *frame = (struct frame){header.type, header.length, heap_new(header.length + 1UL)};
    if (channel_receive(session->connection, frame->body, frame->length) < 0)
        return false;
    act_on(session, frame);
    return true;
}

/* Needs no memory, as it may be reporting that there is none. */
static void report(const struct session *session, enum frame_type type, const void *body,
                   size_t length)
{
    struct {
        struct frame_header header;
        uint8_t bytes[LONGEST_REPORT];
    } frame = {.header = {type, (uint32_t)length}};
    INVARIANT(length <= LONGEST_REPORT);
    memcpy(frame.bytes, body, length);
    bool is_sent = session->connection &&
                   channel_send(session->connection, &frame, sizeof frame.header + length) == 0;
    if (!is_sent && session == &entry_session)
        panic("there is no session on which to send a frame of type %u", type);
}

static void receive_frame(struct frame *frame)
{
    if (!session_receive(&entry_session, frame))
        panic("the supervisor has closed the session");
}

bool session_next_launch_frame(struct frame *frame)
{
    receive_frame(frame);
    started = frame->type == FRAME_START;
    return !started;
}

/* Takes the frame, if it is about a folder. */
static void keep_folder_change(struct frame *frame)
{
    if (frame->type == FRAME_FOLDER || frame->type == FRAME_FOLDER_GONE) {
        struct folder_change *change = heap_new(sizeof *change);
        change->frame = *frame;
        *frame = (struct frame){0};
        list_append(&folder_changes, &change->link);
    }
}

void session_poll(void)
{
    while (started && vsock_unread(entry_session.connection)) {
        AUTO(frame_release) struct frame frame = {0};
        receive_frame(&frame);
        if (frame.type == FRAME_QUIESCE)
            freeze_serve((const struct frame_quiesce *)frame.body);
        keep_folder_change(&frame);
    }
    commands_poll();
}

bool session_quiesce(const struct frame_quiesced *answer)
{
    report(&entry_session, FRAME_QUIESCED, answer, sizeof *answer);
    AUTO(frame_release) struct frame frame = {0};
    while (session_receive(&entry_session, &frame)) {
        if (frame.type == FRAME_THAW)
            return true;
        keep_folder_change(&frame);
    }
    return false;
}

void session_reopen(void)
{
    struct session *session = &entry_session;
    list_for_each (change, &folder_changes, struct folder_change, link) {
        list_remove(&folder_changes, &change->link);
        frame_release(&change->frame);
        heap_free(change);
    }
    int result = channel_reopen(CHANNEL_SESSION, NULL, 0, session->connection);
    if (result < 0)
        panic("the supervisor refuses a new session: error %d", -result);
    memset(session->output_closed, 0, sizeof session->output_closed);
    session->input_is_old = session->input != NULL;
    session->input_taken = 0;
    wait_queue_wake(&session->output_relay.changes, POLLOUT);
    wait_queue_wake(&session->input_relay.changes, POLLIN);
}

static void add_folder(const struct frame_folder *folder, const char *path)
{
    bool writable = folder->flags & FRAME_FOLDER_WRITABLE;
    if (folder->flags & FRAME_FOLDER_GRANTED)
        fs_add_folder(path, path, writable);
    else
        fs_add_handed_folder(path, writable);
}

void session_change_folders(void)
{
    freeze_change_folders();
    while (!list_is_empty(&folder_changes)) {
        AUTO_FREE struct folder_change *change =
            LIST_ITEM(folder_changes.first, struct folder_change, link);
        list_remove(&folder_changes, &change->link);
        const char *body = change->frame.body;
        const struct frame_folder *folder = (const void *)body;
        if (change->frame.type == FRAME_FOLDER)
            add_folder(folder, body + sizeof *folder);
        else
            fs_remove_handed_folder(body);
        frame_release(&change->frame);
    }
}

long session_output_room(const struct session *session, enum frame_type stream)
{
    long room = session->connection ? vsock_room(session->connection) : -EPIPE;
    if (room < 0 || session->output_closed[stream - FRAME_STDOUT])
        return -EPIPE;
    if ((size_t)room < LEAST_OUTPUT_ROOM + EXIT_ROOM)
        return 0;
    size_t size = min_of((size_t)room - EXIT_ROOM, LONGEST_OUTPUT_FRAME);
    return (long)(size - sizeof(struct frame_header));
}

long session_output(struct session *session, enum frame_type stream, struct io *io)
{
    static struct {
        struct frame_header header;
        uint8_t bytes[LONGEST_OUTPUT_FRAME - sizeof(struct frame_header)];
    } frame;
    long length = io_get(io, frame.bytes, (size_t)session_output_room(session, stream));
    if (length <= 0)
        return length;
    frame.header = (struct frame_header){stream, (uint32_t)length};
    size_t size = sizeof frame.header + (size_t)length;
    return channel_send(session->connection, &frame, size) ? -EPIPE : length;
}

void session_report_missing_call(uint32_t number)
{
    report(&entry_session, FRAME_MISSING_CALL, &number, sizeof number);
}

void session_report_oom_kill(const char *name)
{
    report(&entry_session, FRAME_OOM_KILL, name, strlen(name));
}

void session_report_exit(struct session *session, struct frame_exit exit)
{
    report(session, FRAME_EXIT, &exit, sizeof exit);
    session->process = NULL;
    session->output_closed[0] = session->output_closed[1] = true;
}

void session_end(enum exit_cause cause, uint32_t value)
{
    session_report_exit(&entry_session, (struct frame_exit){cause, value});
    for (;;)
        interrupts_wait();
}
