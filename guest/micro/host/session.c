#include "guest/micro/host/session.h"

#include <poll.h>

#include "guest/micro/fs/fs.h"
#include "guest/micro/host/channel.h"
#include "guest/micro/ipc/remote.h"
#include "guest/micro/lib/random.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/exit.h"
#include "guest/micro/x86/interrupts.h"

#define LONGEST_REPORT 32
#define LONGEST_OUTPUT_FRAME (64 * KIB)
/* Output waits for this much room, so that a write as small as a pipe's atomic one goes whole. */
#define LEAST_OUTPUT_ROOM (PAGE_BYTES + sizeof(struct frame_header))

_Static_assert(FRAME_SEED_SIZE == RANDOM_SEED_SIZE, "the host's seed is the whole key");

struct folder_change {
    struct link link;
    struct frame frame;
};

static struct connection *session;
static struct list folder_changes;
static bool started;
static bool output_closed[FRAME_STDERR - FRAME_STDOUT + 1];

void session_open(void)
{
    int result = channel_open(CHANNEL_SESSION, NULL, 0, &session);
    if (result < 0)
        panic("the supervisor refuses a session: error %d", -result);
}

void frame_release(struct frame *frame)
{
    heap_free(frame->body);
    *frame = (struct frame){0};
}

static void receive_frame(struct frame *frame)
{
    struct frame_header header;
    frame_release(frame);
    if (channel_receive(session, &header, sizeof header) == 0) {
        *frame = (struct frame){header.type, header.length, heap_new(header.length + 1UL)};
        if (channel_receive(session, frame->body, frame->length) == 0)
            return;
    }
    panic("the supervisor has closed the session");
}

/* The frames that may come at any time. */
static void act_on(const struct frame *frame)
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
        signal_from_kernel(entry_process, (int)value);
    } else if (frame->type == FRAME_OUTPUT_CLOSED &&
               value - FRAME_STDOUT < COUNT_OF(output_closed)) {
        output_closed[value - FRAME_STDOUT] = true;
        wait_queue_wake(session_changes(), POLLERR);
    }
}

bool session_next_launch_frame(struct frame *frame)
{
    receive_frame(frame);
    act_on(frame);
    started = frame->type == FRAME_START;
    return !started;
}

void session_poll(void)
{
    while (started && vsock_unread(session)) {
        AUTO(frame_release) struct frame frame = {0};
        receive_frame(&frame);
        act_on(&frame);
        if (frame.type == FRAME_FOLDER || frame.type == FRAME_FOLDER_GONE) {
            struct folder_change *change = heap_new(sizeof *change);
            change->frame = frame;
            frame = (struct frame){0};
            list_append(&folder_changes, &change->link);
        }
    }
}

void session_change_folders(void)
{
    while (!list_is_empty(&folder_changes)) {
        AUTO_FREE struct folder_change *change =
            LIST_ITEM(folder_changes.first, struct folder_change, link);
        list_remove(&folder_changes, &change->link);
        const char *body = change->frame.body;
        const struct frame_folder *folder = (const void *)body;
        if (change->frame.type == FRAME_FOLDER)
            fs_add_handed_folder(body + sizeof *folder, folder->flags & FRAME_FOLDER_WRITABLE);
        else
            fs_remove_handed_folder(body);
        frame_release(&change->frame);
    }
}

struct wait_queue *session_changes(void)
{
    return vsock_changes(session);
}

long session_output_room(enum frame_type stream)
{
    long room = vsock_room(session);
    if (room < 0 || output_closed[stream - FRAME_STDOUT])
        return -EPIPE;
    size_t size = min_of((size_t)room, LONGEST_OUTPUT_FRAME);
    return size < LEAST_OUTPUT_ROOM ? 0 : (long)(size - sizeof(struct frame_header));
}

long session_output(enum frame_type stream, struct io *io)
{
    static struct {
        struct frame_header header;
        uint8_t bytes[LONGEST_OUTPUT_FRAME - sizeof(struct frame_header)];
    } frame;
    long length = io_get(io, frame.bytes, (size_t)session_output_room(stream));
    if (length <= 0)
        return length;
    frame.header = (struct frame_header){stream, (uint32_t)length};
    return channel_send(session, &frame, sizeof frame.header + (size_t)length) ? -EPIPE : length;
}

/* Needs no memory, as it may be reporting that there is none. */
static void report(enum frame_type type, const void *body, size_t length)
{
    struct {
        struct frame_header header;
        uint8_t bytes[LONGEST_REPORT];
    } frame = {.header = {type, (uint32_t)length}};
    INVARIANT(length <= LONGEST_REPORT);
    memcpy(frame.bytes, body, length);
    if (!session || channel_send(session, &frame, sizeof frame.header + length) < 0)
        panic("there is no session on which to send a frame of type %u", type);
}

void session_report_missing_call(uint32_t number)
{
    report(FRAME_MISSING_CALL, &number, sizeof number);
}

void session_report_oom_kill(const char *name)
{
    report(FRAME_OOM_KILL, name, strlen(name));
}

void session_end(enum exit_cause cause, uint32_t value)
{
    struct frame_exit end = {cause, value};
    report(FRAME_EXIT, &end, sizeof end);
    for (;;)
        interrupts_wait();
}
