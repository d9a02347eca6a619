/* The session with the supervisor: see guest/abi/channel.h. */
#pragma once

#include "guest/abi/channel.h"
#include "guest/micro/host/vsock.h"

struct frame {
    uint32_t type;
    size_t length;
    char *body; /* from the heap, with a NUL after it */
};

void session_open(void);

/* Stalls for the next frame that describes the launch. False at FRAME_START. */
bool session_next_launch_frame(struct frame *frame);
void frame_release(struct frame *frame);

/* Acts on the frames that have come since the start. */
void session_poll(void);
/* Mounts the folders among them. It resolves paths, so the current task must be a live one. */
void session_change_folders(void);

/* `stream` is FRAME_STDOUT or FRAME_STDERR. How many bytes it takes now, or -EPIPE. */
long session_output_room(enum frame_type stream);
/* Sends what fits in that room: the count, or -EFAULT. */
long session_output(enum frame_type stream, struct io *io);
struct wait_queue *session_changes(void);

void session_report_missing_call(uint32_t number);
void session_report_oom_kill(const char *name);
_Noreturn void session_end(enum exit_cause cause, uint32_t value);
