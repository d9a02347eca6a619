#include "broker/frame.h"

#include "broker/connection.h"

_Static_assert(sizeof(struct frame_header) + FRAME_MAX_BODY <= CONNECTION_MAX_MESSAGE,
               "a frame fits a connection's input");

enum frame_state frame_read(struct span input, struct frame *frame)
{
    struct reader reader = reader_of(input);
    frame->type = reader_u32(&reader);
    frame->length = reader_u32(&reader);
    if (frame->length > FRAME_MAX_BODY)
        return FRAME_IS_TOO_LONG;
    frame->body = reader_take(&reader, frame->length);
    frame->whole = span_of(input.data, input.length - reader.rest.length);
    return reader.failed ? FRAME_IS_PARTIAL : FRAME_IS_WHOLE;
}

void frame_put(struct buffer *out, uint32_t type, struct span head, struct span tail)
{
    INVARIANT(head.length + tail.length <= FRAME_MAX_BODY);
    buffer_put_u32(out, type);
    buffer_put_u32(out, (uint32_t)(head.length + tail.length));
    buffer_put(out, head);
    buffer_put(out, tail);
}

void frame_put_stream(struct buffer *out, uint32_t type, struct span bytes)
{
    for (struct reader rest = reader_of(bytes); !reader_done(&rest);)
        frame_put(out, type, reader_take(&rest, size_min(rest.rest.length, FRAME_MAX_BODY)),
                  (struct span){0});
}
