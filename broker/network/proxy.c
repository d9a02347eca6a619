#include "broker/network/proxy.h"

#include <http_parser.h>
#include <strings.h>

#include "crypto/base64.h"
#include "support/text.h"

#define SCHEME "http://"
#define DEFAULT_PORT ":80"
#define MAX_URL 2048

static bool parse_credentials(struct proxy *proxy, struct span text, struct error *error)
{
    AUTO_BUFFER struct buffer plain = {0};
    struct reader reader = reader_of(text);
    while (!reader_done(&reader)) {
        uint8_t byte = reader_u8(&reader);
        if (byte == '%' && !text_from_hex(reader_take(&reader, 2), &byte, 1))
            return fail(error, ERROR_USAGE, "its credentials hold a stray %%; write that as %%25");
        buffer_put_u8(&plain, byte);
    }
    if (!span_has(text, ':'))
        buffer_put_string(&plain, ":");
    proxy->credentials = base64_string(buffer_span(&plain), BASE64_PADDED);
    return true;
}

static bool parse_authority(struct proxy *proxy, struct reader *reader, struct error *error)
{
    struct span authority = reader_until(reader, '/');
    if (!reader_done(reader))
        return fail(error, ERROR_USAGE, "it has a path; write it like http://proxy.example:3128");
    AUTO_BUFFER struct buffer text = {0};
    buffer_put(&text, authority);
    const char *colon = strrchr(buffer_string(&text), ':');
    if (!colon || strchr(colon, ']'))
        buffer_put_string(&text, DEFAULT_PORT);
    if (!endpoint_parse(buffer_span(&text), &proxy->endpoint, error))
        return false;
    buffer_truncate(&text, 0);
    endpoint_put(&text, &proxy->endpoint);
    proxy->name = string_copy(buffer_string(&text));
    return true;
}

bool proxy_parse(struct proxy *proxy, const char *url, struct error *error)
{
    struct reader reader = reader_of(span_of_string(url));
    if (strncasecmp(url, SCHEME, strlen(SCHEME)) != 0 || reader.rest.length > MAX_URL)
        return fail(error, ERROR_USAGE,
                    "it takes a plain HTTP proxy; write it like http://proxy.example:3128");
    reader_take(&reader, strlen(SCHEME));
    const uint8_t *at = memrchr(reader.rest.data, '@', reader.rest.length);
    if (at) {
        if (!parse_credentials(proxy, reader_take(&reader, (size_t)(at - reader.rest.data)), error))
            return false;
        reader_u8(&reader);
    }
    return parse_authority(proxy, &reader, error);
}

void proxy_release(struct proxy *proxy)
{
    memory_release(&proxy->name);
    memory_release(&proxy->credentials);
}

void proxy_put_request(struct buffer *out, const struct proxy *proxy, const struct endpoint *target)
{
    buffer_put_string(out, "CONNECT ");
    endpoint_put(out, target);
    buffer_put_string(out, " HTTP/1.1\r\nHost: ");
    endpoint_put(out, target);
    if (proxy->credentials)
        buffer_put_format(out, "\r\nProxy-Authorization: Basic %s", proxy->credentials);
    buffer_put_string(out, "\r\n\r\n");
}

/* With its line feed, if that has come. */
static struct span take_line(struct reader *reader)
{
    struct span rest = reader->rest;
    reader_until(reader, '\n');
    return span_of(rest.data, rest.length - reader->rest.length);
}

/* False unless it is a status line, the start of one, or an empty line before one. */
static bool read_status(struct span line, unsigned *status)
{
    static const http_parser_settings settings = {0};
    http_parser parser = {0};
    http_parser_init(&parser, HTTP_RESPONSE);
    http_parser_execute(&parser, &settings, (const char *)line.data, line.length);
    *status = parser.status_code;
    return parser.http_errno == HPE_OK;
}

/* The library sees no header: it would judge a length or a coding that we must ignore (RFC 9110,
 * section 9.3.6). */
struct proxy_reply proxy_read_reply(struct span bytes)
{
    unsigned status = 0;
    for (struct reader reader = reader_of(bytes); !reader_done(&reader);) {
        struct span line = take_line(&reader);
        if (status == 0 && !read_status(line, &status))
            return (struct proxy_reply){.form = PROXY_REPLY_MALFORMED};
        if (!span_is(line, "\r\n") && !span_is(line, "\n"))
            continue;
        if (status >= HTTP_STATUS_OK)
            return (struct proxy_reply){PROXY_REPLY_WHOLE, status,
                                        bytes.length - reader.rest.length};
        /* Any 1xx is an interim reply, with the final one behind it. */
        status = 0;
    }
    return (struct proxy_reply){.form = bytes.length < PROXY_MAX_REPLY ? PROXY_REPLY_PARTIAL
                                                                       : PROXY_REPLY_MALFORMED};
}
