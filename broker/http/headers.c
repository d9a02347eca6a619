#include "broker/http/headers.h"

#include <ctype.h>

#include "support/text.h"

/* Each list ends with NULL. A name that ends with a hyphen stands for all that begin so. */

/* RFC 9110, section 7.6.1, and the framing, which each side does for itself. */
static const char *const of_the_connection[] = {
    "connection", "keep-alive", "proxy-",         "te", "trailer", "transfer-encoding",
    "upgrade",    "expect",     "http2-settings", NULL,
};

static const char *const credentials[] = {
    "authorization", "x-api-key", "api-key", "x-goog-api-key", "cookie", NULL,
};

/* With these a server would act on another request than the one that was judged. */
static const char *const overrides[] = {
    "host",
    "content-length",
    "forwarded",
    "x-forwarded-",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-",
    "x-rewrite-url",
    "x-real-ip",
    "x-host",
    NULL,
};

/* With these an echo of the secret would come in another form, in which it is not recognised. */
static const char *const recodings[] = {"accept-encoding", "accept-charset", NULL};

/* A session's cookie is as good as the secret that opened it. */
static const char *const kept_from_the_guest[] = {"set-cookie", "alt-svc", NULL};

static int is_token_byte(int byte)
{
    return isalnum(byte) || (byte != 0 && strchr("!#$%&'*+-.^_`|~", byte));
}

static int is_value_byte(int byte)
{
    return byte == '\t' || !iscntrl(byte);
}

bool header_is_token(struct span text)
{
    struct reader reader = reader_of(text);
    return reader_take_while(&reader, is_token_byte).length > 0 && reader_done(&reader);
}

bool header_take(struct reader *lines, struct header *header)
{
    struct reader line = *lines;
    header->name = reader_take_while(&line, is_token_byte);
    if (header->name.length == 0 || !reader_accept(&line, ":"))
        return false;
    header->value = text_trim(reader_take_while(&line, is_value_byte));
    if (!reader_accept(&line, "\r\n"))
        return false;
    *lines = line;
    return true;
}

static uint8_t fold(uint8_t byte)
{
    return byte == '_' ? '-' : (uint8_t)tolower(byte);
}

void header_put(struct buffer *out, const struct header *header)
{
    for (size_t i = 0; i < header->name.length; i++)
        buffer_put_u8(out, (uint8_t)tolower(header->name.data[i]));
    buffer_put_string(out, ": ");
    buffer_put(out, header->value);
    buffer_put_string(out, "\r\n");
}

static bool begins_with(struct span name, struct span start)
{
    if (name.length < start.length)
        return false;
    for (size_t i = 0; i < start.length; i++) {
        if (fold(name.data[i]) != fold(start.data[i]))
            return false;
    }
    return true;
}

bool header_name_is(struct span name, const char *expected)
{
    return name.length == strlen(expected) && begins_with(name, span_of_string(expected));
}

static bool is_listed(struct span name, const char *const *list)
{
    for (; *list; list++) {
        struct span entry = span_of_string(*list);
        bool is_prefix = entry.data[entry.length - 1] == '-';
        if (begins_with(name, entry) && (is_prefix || name.length == entry.length))
            return true;
    }
    return false;
}

struct span header_find(struct span lines, const char *name)
{
    struct reader rest = reader_of(lines);
    for (struct header header; header_take(&rest, &header);) {
        if (header_name_is(header.name, name) && header.value.length > 0)
            return header.value;
    }
    return span_of_string("");
}

static bool is_among(struct span name, struct span list)
{
    for (struct reader options = reader_of(list); !reader_done(&options);) {
        struct span option = text_trim(reader_until(&options, ','));
        if (option.length == name.length && begins_with(name, option))
            return true;
    }
    return false;
}

/* A list may be spread over several lines (RFC 9110, section 5.3). */
static bool is_of_the_connection(struct span name, struct span lines)
{
    struct reader rest = reader_of(lines);
    for (struct header header; header_take(&rest, &header);) {
        if (header_name_is(header.name, "connection") && is_among(name, header.value))
            return true;
    }
    return is_listed(name, of_the_connection);
}

bool header_may_go_out(struct span name, struct span lines)
{
    return !is_of_the_connection(name, lines) && !is_listed(name, credentials) &&
           !is_listed(name, overrides) && !is_listed(name, recodings);
}

bool header_may_come_in(struct span name, struct span lines)
{
    return !is_of_the_connection(name, lines) && !is_listed(name, kept_from_the_guest);
}
