#include "guest/linux/run/freeze.h"

#include "guest/abi/freeze.h"
#include "guest/linux/fs/folders.h"
#include "guest/linux/net/connect.h"
#include "guest/linux/net/relay.h"
#include "guest/linux/run/cgroup.h"
#include "support/clock.h"

/* The host gives up sooner, and then sends FRAME_THAW, which must not wait for ever. */
#define PATIENCE (10 * SECOND)

static int quiesce(struct session *entry, uint64_t input_bytes)
{
    uint64_t deadline = clock_monotonic() + PATIENCE;
    return cgroup_freeze(deadline)
               ?: input_gather(&entry->input, input_bytes, deadline)
               ?: session_flush(entry, deadline)
               ?: folders_hold(deadline);
}

/* False if the session is reset instead. */
static bool await_thaw(struct session *entry)
{
    AUTO_FRAME struct frame frame = {0};
    while (frame_receive(entry->host.fd, &frame)) {
        if (frame.type == FRAME_THAW)
            return true;
        session_obey(entry, &frame);
    }
    return false;
}

static void wake(struct session *entry, struct frames *new_folders)
{
    session_move(entry, MUST(host_open(CHANNEL_SESSION, (struct span){0})));
    connect_forget_loopbacks();
    relays_reset();
    folders_disconnect();

    AUTO_FRAME struct frame frame = {0};
    while (frame.type != FRAME_START) {
        if (!frame_receive(entry->host.fd, &frame))
            die("the new supervisor has closed the session");
        struct reader fields = frame_fields(&frame);
        if (frame.type == FRAME_WAKE && (reader_u32(&fields) & FRAME_WAKE_FORK))
            input_discard(&entry->input);
        else if (frame.type != FRAME_FOLDER)
            session_obey(entry, &frame);
        else if (!folders_reconnect(&fields))
            frames_take(new_folders, &frame);
    }
    input_connect(&entry->input, host_open(CHANNEL_STDIN, (struct span){0}));
}

static int add_if_possible(struct reader *fields)
{
    folders_add(fields);
    return 0;
}

void freeze(struct session *entry, struct reader *fields)
{
    struct frame_quiesce request;
    reader_copy(fields, &request, sizeof request);
    struct frame_quiesced answer = {request.round, (uint64_t)quiesce(entry, request.input_bytes)};
    session_send(entry, FRAME_QUIESCED, span_of(&answer, sizeof answer));
    session_flush(entry, clock_monotonic() + PATIENCE);
    AUTO_FRAMES struct frames new_folders = {0};
    if (!await_thaw(entry))
        wake(entry, &new_folders);
    folders_resume();
    /* Only now, since one may lie within a folder that has just gone. */
    frames_apply(&new_folders, FRAME_FOLDER, add_if_possible);
    cgroup_thaw();
}
