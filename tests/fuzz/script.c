#include "tests/fuzz/script.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define WATCHED_FILES 96

bool script_step(const struct step *steps, size_t count, struct reader *script)
{
    for (size_t i = 0; i < count; i++) {
        if (reader_peek(script) == steps[i].letter) {
            reader_u8(script);
            steps[i].take(script);
            return true;
        }
    }
    return false;
}

struct span script_bytes(struct reader *script)
{
    size_t length = reader_u16(script);
    return reader_take(script, size_min(length, script->rest.length));
}

static void put_bytes(struct buffer *seed, struct span bytes, bool is_json)
{
    buffer_put_u16(seed, (uint16_t)bytes.length);
    for (size_t i = 0; i < bytes.length; i++)
        buffer_put_u8(seed, is_json && bytes.data[i] == '\'' ? '"' : bytes.data[i]);
}

void script_put(struct buffer *seed, char letter, const char *layout, ...)
{
    va_list fields;
    va_start(fields, layout);
    buffer_put_u8(seed, (uint8_t)letter);
    for (; *layout; layout++) {
        if (*layout == 's' || *layout == 'j') {
            put_bytes(seed, span_of_string(va_arg(fields, const char *)), *layout == 'j');
        } else if (*layout == 'b') {
            put_bytes(seed, va_arg(fields, struct span), false);
        } else if (*layout == '8') {
            buffer_put_u64(seed, va_arg(fields, uint64_t));
        } else {
            unsigned value = va_arg(fields, unsigned);
            buffer_put(seed, span_of(&value, (size_t)(*layout - '0')));
        }
    }
    va_end(fields);
}

void script_offer(struct buffer *seed)
{
    fuzz_seed(buffer_span(seed));
    buffer_release(seed);
}

size_t script_open_files(void)
{
    struct pollfd files[WATCHED_FILES];
    for (int fd = 0; fd < WATCHED_FILES; fd++)
        files[fd] = (struct pollfd){.fd = fd};
    INVARIANT(TEMP_FAILURE_RETRY(poll(files, WATCHED_FILES, 0)) >= 0);
    size_t count = 0;
    for (int fd = 0; fd < WATCHED_FILES; fd++)
        count += files[fd].revents != POLLNVAL;
    return count;
}
