#include "guest/linux/fs/message.h"

#include <unistd.h>

#define TYPE_AT 4
#define TAG_AT 5

void message_start(struct buffer *message, uint8_t type, uint16_t tag)
{
    buffer_truncate(message, 0);
    buffer_put_u32(message, 0);
    buffer_put_u8(message, type);
    buffer_put_u16(message, tag);
}

void message_put_string(struct buffer *message, struct span string)
{
    buffer_put_u16(message, (uint16_t)string.length);
    buffer_put(message, string);
}

bool message_send(int fd, struct buffer *message)
{
    buffer_patch_u32(message, 0, (uint32_t)message->length);
    return write_all(fd, buffer_span(message));
}

bool message_receive(int fd, struct buffer *message)
{
    uint32_t size;
    if (!read_all(fd, &size, sizeof size) || size < NINEP_HEADER_SIZE || size > NINEP_MAX_MSIZE)
        return false;
    buffer_truncate(message, 0);
    buffer_put_u32(message, size);
    size_t rest = size - sizeof size;
    if (!read_all(fd, buffer_reserve(message, rest), rest))
        return false;
    buffer_commit(message, rest);
    return true;
}

static struct reader from(const struct buffer *message, size_t offset)
{
    struct reader reader = reader_of(buffer_span(message));
    reader_take(&reader, offset);
    return reader;
}

uint8_t message_type(const struct buffer *message)
{
    struct reader reader = from(message, TYPE_AT);
    return reader_u8(&reader);
}

uint16_t message_tag(const struct buffer *message)
{
    struct reader reader = from(message, TAG_AT);
    return reader_u16(&reader);
}

struct reader message_fields(const struct buffer *message)
{
    return from(message, NINEP_HEADER_SIZE);
}

struct span message_take_string(struct reader *fields)
{
    return reader_take(fields, reader_u16(fields));
}

int message_exchange(int host, struct buffer *request, struct buffer *reply)
{
    if (!message_send(host, request) || !message_receive(host, reply))
        return EACCES;
    struct reader fields = message_fields(reply);
    return message_type(reply) == NINEP_RLERROR ? (int)reader_u32(&fields) : 0;
}
