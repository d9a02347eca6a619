#include "broker/http/redactor.h"

#include <ctype.h>

/*
 * The guest sees where a stream pauses. Were only true beginnings of the token held back, an agent
 * that can have its own text echoed would learn the token by guessing a byte at a time.
 */
static size_t measure_open_word(struct span text, size_t most)
{
    size_t length = 0;
    while (length < size_min(most, text.length) && isgraph(text.data[text.length - 1 - length]))
        length++;
    return length;
}

void redactor_put(struct redactor *redactor, struct span bytes, struct buffer *out)
{
    struct span token = redactor->secret->token;
    if (token.length == 0 || bytes.length == 0) {
        buffer_put(out, bytes);
        return;
    }
    buffer_put(&redactor->held, bytes);
    struct reader text = reader_of(buffer_span(&redactor->held));
    for (const uint8_t *echo;
         (echo = memmem(text.rest.data, text.rest.length, token.data, token.length));) {
        buffer_put(out, reader_take(&text, (size_t)(echo - text.rest.data)));
        buffer_put_string(out, SECRET_STAND_IN);
        reader_take(&text, token.length);
    }
    size_t kept = measure_open_word(text.rest, token.length - 1);
    buffer_put(out, reader_take(&text, text.rest.length - kept));
    buffer_drop_front(&redactor->held, redactor->held.length - kept);
}

void redactor_finish(struct redactor *redactor, struct buffer *out)
{
    buffer_put(out, buffer_span(&redactor->held));
    redactor_release(redactor);
}

void redactor_release(struct redactor *redactor)
{
    if (redactor->held.data)
        explicit_bzero(redactor->held.data, redactor->held.capacity);
    buffer_release(&redactor->held);
}
