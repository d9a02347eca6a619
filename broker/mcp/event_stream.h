/* Server-sent events, as the HTML standard defines them, from chunks of any size. */
#pragma once

#include "support/buffer.h"

/* Starts as {0}. */
struct event_stream {
    struct buffer line;
    struct buffer data;
    bool is_other_type;  /* the event in hand is not a "message" */
    bool after_return;   /* so a line feed that comes next ends no line */
    bool was_dispatched; /* `data` is that of the last event */
    bool has_begun;
};

void event_stream_release(struct event_stream *stream);

/* Takes bytes up to the end of the next "message" event with data, which lasts until next time. */
bool event_stream_next(struct event_stream *stream, struct reader *chunk, struct span *data);

/* How much it holds of an unfinished event, for the caller to bound. */
size_t event_stream_held(const struct event_stream *stream);
