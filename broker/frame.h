/* Frames, type[4] length[4] body, as the session, commands and peers' requests all use them. */
#pragma once

#include "guest/abi/channel.h"
#include "support/buffer.h"

struct frame {
    uint32_t type;
    uint32_t length; /* as its header gives it */
    struct span body;
    struct span whole;
};

enum frame_state {
    FRAME_IS_PARTIAL,
    FRAME_IS_WHOLE,
    FRAME_IS_TOO_LONG, /* only its type and length are known */
};

/* Reads the first frame of `input`. */
MUST_CHECK enum frame_state frame_read(struct span input, struct frame *frame);

/* Appends a frame whose body is `head` and then `tail`. */
void frame_put(struct buffer *out, uint32_t type, struct span head, struct span tail);

/* Appends as many frames as `bytes` need: none if there are none. */
void frame_put_stream(struct buffer *out, uint32_t type, struct span bytes);
