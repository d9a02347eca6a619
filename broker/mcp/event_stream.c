#include "broker/mcp/event_stream.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

void event_stream_release(struct event_stream *stream)
{
    buffer_release(&stream->line);
    buffer_release(&stream->data);
}

size_t event_stream_held(const struct event_stream *stream)
{
    return stream->line.length + stream->data.length;
}

static int is_within_line(int byte)
{
    return byte != '\r' && byte != '\n';
}

static bool take_line(struct event_stream *stream, struct reader *chunk)
{
    if (chunk->rest.length > 0 && TAKE(stream->after_return))
        reader_accept(chunk, "\n");
    buffer_put(&stream->line, reader_take_while(chunk, is_within_line));
    if (chunk->rest.length == 0)
        return false;
    stream->after_return = reader_u8(chunk) == '\r';
    return true;
}

/* True if the line ends an event that is to be dispatched. */
static bool read_line(struct event_stream *stream)
{
    struct reader line = reader_of(buffer_span(&stream->line));
    if (!stream->has_begun)
        reader_accept(&line, BYTE_ORDER_MARK);
    stream->has_begun = true;
    if (line.rest.length == 0) {
        bool is_wanted = !TAKE(stream->is_other_type) && stream->data.length > 1;
        buffer_truncate(&stream->data, is_wanted ? stream->data.length - 1 : 0);
        return is_wanted;
    }
    struct span field = reader_until(&line, ':');
    reader_accept(&line, " ");
    if (span_is(field, "event"))
        stream->is_other_type = line.rest.length > 0 && !span_is(line.rest, "message");
    if (span_is(field, "data")) {
        buffer_put(&stream->data, line.rest);
        buffer_put_u8(&stream->data, '\n');
    }
    return false;
}

bool event_stream_next(struct event_stream *stream, struct reader *chunk, struct span *data)
{
    if (TAKE(stream->was_dispatched))
        buffer_release(&stream->data);
    while (!stream->was_dispatched && take_line(stream, chunk)) {
        stream->was_dispatched = read_line(stream);
        buffer_release(&stream->line);
    }
    *data = buffer_span(&stream->data);
    return stream->was_dispatched;
}
