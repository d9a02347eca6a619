/* Init's end of the channel: see guest/abi/channel.h. Connections block unless told otherwise. */
#pragma once

#include "guest/abi/channel.h"
#include "guest/linux/init.h"

/* A new connection, on which nothing has been said; or -1 and errno. */
int host_connect(void);
/* The same, with a request sent. */
int host_request(enum channel_kind kind, struct span body);
/* Waits for the reply to that request, and returns its status. */
int host_reply(int connection);
/* All three. */
int host_open(enum channel_kind kind, struct span body);

void host_set_blocking(int connection, bool blocks);

struct frame {
    uint32_t type;
    struct buffer body;
};

#define AUTO_FRAME AUTO(frame_release)
void frame_release(struct frame *frame);

/* Replaces `frame` with the next, waiting for all of it. False if the host has closed. */
bool frame_receive(int session, struct frame *frame);
void frame_put(struct buffer *out, enum frame_type type, struct span body);

/* Frames that must wait for the rest of a description. Starts as {0}. */
struct frames {
    struct frame *items;
    size_t count;
};

#define AUTO_FRAMES AUTO(frames_release)
void frames_release(struct frames *frames);
void frames_take(struct frames *frames, struct frame *frame);
/* Calls `add` for each of that type, until it returns an errno. */
int frames_apply(const struct frames *frames, enum frame_type type,
                 int (*add)(struct reader *fields));

static inline struct reader frame_fields(const struct frame *frame)
{
    return reader_of(buffer_span(&frame->body));
}

/* What is left of `fields`, as a string for the caller to free. */
char *frame_string(struct reader *fields);
