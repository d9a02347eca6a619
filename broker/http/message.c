#include "broker/http/message.h"

#include "broker/http/headers.h"
#include "support/number.h"

#define PROTOCOL " HTTP/"
#define TOO_LARGE "the body is larger than 32 MiB"
#define NOT_CR_LF "a line or a chunk does not end with CR LF"

static int refuse(struct message *message, enum http_status fault, const char *problem)
{
    if (!message->fault) {
        message->fault = fault;
        message->problem = problem;
    }
    return -1;
}

static int on_target(http_parser *parser, const char *data, size_t length)
{
    struct message *message = parser->data;
    buffer_put(&message->target, span_of(data, length));
    return 0;
}

static int on_field(http_parser *parser, const char *data, size_t length)
{
    (void)data, (void)length;
    struct message *message = parser->data;
    return message->method ? refuse(message, HTTP_STATUS_BAD_REQUEST, "trailers are not taken") : 0;
}

static int on_head(http_parser *parser)
{
    struct message *message = parser->data;
    if (parser->http_major != 1)
        return refuse(message, HTTP_STATUS_HTTP_VERSION_NOT_SUPPORTED, "it is not HTTP/1.1");
    if ((parser->flags & F_CONTENTLENGTH) && parser->content_length > MESSAGE_MAX_BODY)
        return refuse(message, HTTP_STATUS_PAYLOAD_TOO_LARGE, TOO_LARGE);
    message->method = http_method_str(parser->method);
    message->takes_chunks = parser->http_minor > 0;
    message->keeps_alive = message->takes_chunks && http_should_keep_alive(parser);
    return 0;
}

/*
 * Checks the line ends up to `end`. Debian's build of the library skips any two bytes after a
 * chunk, so one with too small a size would lose them in silence.
 */
static void check_framing(struct message *message, const uint8_t *end)
{
    for (const uint8_t *byte = message->unchecked; !message->fault && byte < end; byte++) {
        if (message->due ? *byte != message->due : *byte == '\n')
            refuse(message, HTTP_STATUS_BAD_REQUEST, NOT_CR_LF);
        message->due = *byte == '\r' ? '\n' : 0;
    }
}

static int on_body(http_parser *parser, const char *data, size_t length)
{
    struct message *message = parser->data;
    check_framing(message, (const uint8_t *)data);
    message->unchecked = (const uint8_t *)&data[length];
    message->due = '\r';
    if (length > MESSAGE_MAX_BODY - message->body.length)
        return refuse(message, HTTP_STATUS_PAYLOAD_TOO_LARGE, TOO_LARGE);
    buffer_put(&message->body, span_of(data, length));
    return 0;
}

static int on_end(http_parser *parser)
{
    struct message *message = parser->data;
    message->is_whole = true;
    http_parser_pause(parser, 1);
    return 0;
}

static size_t parse(struct message *message, struct span input)
{
    static const http_parser_settings settings = {
        .on_url = on_target,
        .on_header_field = on_field,
        .on_headers_complete = on_head,
        .on_body = on_body,
        .on_message_complete = on_end,
    };
    message->parser.data = message;
    message->unchecked = input.data;
    size_t taken =
        http_parser_execute(&message->parser, &settings, (const char *)input.data, input.length);
    check_framing(message, &input.data[taken]);
    enum http_errno code = HTTP_PARSER_ERRNO(&message->parser);
    if (code != HPE_OK && code != HPE_PAUSED)
        refuse(message, HTTP_STATUS_BAD_REQUEST, http_errno_description(code));
    return taken;
}

/* The library forgives folded lines, bare line feeds and odd codings: the stuff of smuggling. */
static void read_headers(struct message *message, struct span head)
{
    struct reader lines = reader_of(head);
    struct reader request_line = reader_of(reader_until(&lines, '\n'));
    struct span start = reader_until(&request_line, '\r');
    if (!span_contains(start, PROTOCOL))
        refuse(message, HTTP_STATUS_BAD_REQUEST, "it is not HTTP");
    unsigned count = 0;
    unsigned codings = 0;
    unsigned hosts = 0;
    for (struct header header; header_take(&lines, &header); count++) {
        header_put(&message->headers, &header);
        hosts += header_name_is(header.name, "host");
        if (header_name_is(header.name, "expect"))
            message->expects_continue =
                message->takes_chunks && header_name_is(header.value, "100-continue");
        if (header_name_is(header.name, "transfer-encoding") &&
            (++codings > 1 || !header_name_is(header.value, "chunked") || !message->takes_chunks))
            refuse(message, HTTP_STATUS_BAD_REQUEST, "the only transfer coding is one `chunked`");
    }
    if (!reader_done(&request_line) || !span_is(lines.rest, "\r\n") || hosts > 1)
        refuse(message, HTTP_STATUS_BAD_REQUEST, "a header is malformed, or Host is repeated");
    if (count > MESSAGE_MAX_HEADERS)
        refuse(message, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE,
               "it has more than " NUMBER_TEXT(MESSAGE_MAX_HEADERS) " headers");
}

/* The size of the head, which ends with an empty line; 0 if it is not all there. */
static size_t measure_head(struct message *message, struct span input)
{
    struct span window = span_of(input.data, size_min(input.length, MESSAGE_MAX_HEAD));
    for (size_t i = 0; i < window.length; i++) {
        if (window.data[i] != '\n')
            continue;
        if (i < 2 || window.data[i - 1] != '\r') {
            refuse(message, HTTP_STATUS_BAD_REQUEST, NOT_CR_LF);
            return 0;
        }
        if (window.data[i - 2] == '\n')
            return i + 1;
    }
    if (window.length == MESSAGE_MAX_HEAD)
        refuse(message, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE, "its head is over 32 KiB");
    return 0;
}

size_t message_read(struct message *message, struct span input)
{
    if (message->method)
        return parse(message, input);
    /* RFC 9112, section 2.2: an empty line may come before a request. */
    if (span_starts_with(input, "\r\n"))
        return strlen("\r\n");
    struct span head = span_of(input.data, measure_head(message, input));
    if (head.length == 0)
        return 0;
    http_parser_init(&message->parser, HTTP_REQUEST);
    if (parse(message, head) != head.length || !message->method)
        refuse(message, HTTP_STATUS_BAD_REQUEST, "its head is malformed");
    read_headers(message, head);
    return head.length;
}

void message_release(struct message *message)
{
    buffer_release(&message->target);
    buffer_release(&message->headers);
    buffer_release(&message->body);
    *message = (struct message){0};
}
