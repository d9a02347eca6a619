#include "broker/http/secret.h"

#include <ctype.h>
#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

#include "broker/http/headers.h"
#include "support/text.h"

#define MAX_HEADER_SIZE 256

struct secret_store {
    uint8_t file[SECRET_MAX_SIZE + 1];
    uint8_t line[MAX_HEADER_SIZE + sizeof ": Bearer " + SECRET_MAX_SIZE];
};

bool secret_check_header(const char *header, struct error *error)
{
    struct reader reader = reader_of(span_of_string(header));
    struct span name = reader_until(&reader, ':');
    struct span scheme = text_trim(reader.rest);
    /* The text is not quoted, in case someone has put the secret itself there. */
    if (strlen(header) > MAX_HEADER_SIZE || !header_is_token(name) ||
        reader_take_while(&(struct reader){.rest = scheme}, isalpha).length != scheme.length)
        return fail(error, ERROR_CONFIG,
                    "\"header\" takes a name, and perhaps a scheme, without the secret: write "
                    "\"x-api-key\" or \"Authorization: Bearer\"");
    return true;
}

/* Not file_read, whose buffers are neither locked nor wiped. */
static bool read_file(struct secret_store *store, const char *path, size_t *length,
                      struct error *error)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    ssize_t count = fd < 0 ? -1 : 1;
    for (*length = 0; count > 0 && *length < sizeof store->file;) {
        count = read(fd, &store->file[*length], sizeof store->file - *length);
        *length += count > 0 ? (size_t)count : 0;
    }
    if (count < 0) {
        error_set_errno(error, "cannot read \"secret_file\"");
        return fail_advising(error, "give the path of a file that holds the secret");
    }
    return *length <= SECRET_MAX_SIZE ||
           fail(error, ERROR_CONFIG, "%s is longer than %zu bytes; it must hold only the secret",
                path, SECRET_MAX_SIZE);
}

/* Windows PowerShell saves UTF-16, in which ASCII has a zero in every other byte. */
static struct span decode(uint8_t *file, size_t length)
{
    struct reader reader = reader_of(span_of(file, length));
    bool big_endian = reader_accept(&reader, "\xfe\xff");
    if (!big_endian && !reader_accept(&reader, "\xff\xfe")) {
        reader_accept(&reader, TEXT_BYTE_ORDER_MARK);
        return reader.rest;
    }
    size_t count = 0;
    while (reader.rest.length > 0 && !reader.failed) {
        uint16_t unit = reader_u16(&reader);
        unit = big_endian ? __builtin_bswap16(unit) : unit;
        file[count++] = isascii(unit) ? (uint8_t)unit : 0;
    }
    return span_of(file, count);
}

static void extend_line(struct secret *secret, struct span more)
{
    INVARIANT(more.length <= sizeof secret->store->line - secret->line.length);
    memcpy(&secret->store->line[secret->line.length], more.data, more.length);
    secret->line = span_of(secret->store->line, secret->line.length + more.length);
}

/* `value` is trimmed, and is the token with at most a scheme before it. */
static bool find_token(struct span value, struct span *token)
{
    struct reader words = reader_of(value);
    struct span first = reader_until(&words, ' ');
    *token = reader_done(&words) ? first : text_trim(words.rest);
    return reader_done(&words) || (header_is_token(first) && !span_has(*token, ' '));
}

static void compose(struct secret *secret, const char *header, struct span value)
{
    struct reader reader = reader_of(span_of_string(header));
    struct span name = reader_until(&reader, ':');
    struct span scheme = text_trim(reader.rest);
    if (header_name_is(span_of_string(header), "authorization"))
        scheme = span_of_string("Bearer");
    extend_line(secret, name);
    extend_line(secret, span_of_string(": "));
    if (scheme.length > 0 && secret->token.length == value.length) {
        extend_line(secret, scheme);
        extend_line(secret, span_of_string(" "));
    }
    extend_line(secret, value);
}

bool secret_read(struct secret *secret, const char *header, const char *path, struct error *error)
{
    secret->store = sodium_malloc(sizeof *secret->store);
    if (!secret->store)
        return fail_errno(error, "cannot get memory for the secret");
    size_t length;
    if (!read_file(secret->store, path, &length, error))
        return false;
    struct span value = text_trim(decode(secret->store->file, length));
    struct reader reader = reader_of(value);
    if (reader_take_while(&reader, isprint).length == 0 || !reader_done(&reader))
        return fail(error, ERROR_CONFIG, "%s %s; it must hold only the secret", path,
                    value.length ? "is not one line of ASCII" : "is empty");
    if (!find_token(value, &secret->token))
        return fail(error, ERROR_CONFIG,
                    "%s has spaces in the secret, so an echo could not be redacted; it must hold "
                    "KEY, or SCHEME KEY",
                    path);
    compose(secret, header, value);
    return true;
}

void secret_release(struct secret *secret)
{
    sodium_free(secret->store);
    *secret = (struct secret){0};
}
