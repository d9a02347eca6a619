#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <stdio.h>

#include "support/file.h"

void fuzz_ok(bool ok, const struct error *error, const char *call, const char *function)
{
    if (ok)
        return;
    fprintf(stderr, "%s\n", error->text);
    invariant_broken(call, function);
}

void fuzz_dispatch(const struct fuzz_part *parts, size_t count, struct span input)
{
    struct reader reader = reader_of(input);
    uint8_t tag = reader_u8(&reader);
    for (size_t i = 0; i < count; i++)
        if ((uint8_t)parts[i].tag == tag)
            parts[i].run(reader.rest);
}

void fuzz_seed_part(char tag, struct span rest)
{
    AUTO_BUFFER struct buffer input = {0};
    buffer_put_u8(&input, (uint8_t)tag);
    buffer_put(&input, rest);
    fuzz_seed(buffer_span(&input));
}

void fuzz_seed_text(char tag, const char *rest)
{
    fuzz_seed_part(tag, span_of_string(rest));
}

struct span fuzz_take(struct reader *input)
{
    struct span rest = input->rest;
    const uint8_t *end =
        rest.length ? memmem(rest.data, rest.length, FUZZ_BREAK, strlen(FUZZ_BREAK)) : NULL;
    struct span piece = reader_take(input, end ? (size_t)(end - rest.data) : rest.length);
    reader_accept(input, FUZZ_BREAK);
    return piece;
}

char *fuzz_take_string(struct reader *input)
{
    struct reader piece = reader_of(fuzz_take(input));
    return span_to_string(reader_until(&piece, '\0'));
}

void fuzz_put(struct buffer *input, struct span piece)
{
    buffer_put(input, piece);
    buffer_put_string(input, FUZZ_BREAK);
}

uint8_t *fuzz_exact_copy(struct span bytes)
{
    uint8_t *copy = memory_new(bytes.length, 1);
    return bytes.length ? memcpy(copy, bytes.data, bytes.length) : copy;
}

void fuzz_write(const char *path, struct span bytes)
{
    struct error error;
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    INVARIANT(fd >= 0);
    FUZZ_OK(file_write_fd(fd, path, bytes, &error), &error);
}
