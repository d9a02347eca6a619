/*
 * The parsers of what peers send, none of which does any I/O but on a socket pair: the TLS server
 * name, HTTP requests, a proxy's reply, a model's question and reply, redaction, MCP's events and
 * messages, and supervisors' packets. A parser of a stream must not care how the stream is cut, so
 * its input's first byte is the size of the pieces.
 */
#include <ctype.h>
#include <sys/socket.h>

#include "broker/http/allow.h"
#include "broker/http/headers.h"
#include "broker/http/message.h"
#include "broker/http/question.h"
#include "broker/http/redactor.h"
#include "broker/http/secret.h"
#include "broker/http/usage.h"
#include "broker/mcp/event_stream.h"
#include "broker/mcp/message.h"
#include "broker/network/proxy.h"
#include "broker/network/tls.h"
#include "broker/peers/packet.h"
#include "broker/peers/terms.h"
#include "support/json_equal.h"
#include "tests/fuzz/script.h"

#define HOST "mock.test"
#define TOKEN "sk-sk-1"
#define BYTES(literal) span_of(literal, sizeof(literal) - 1)

/* Reads `text` in pieces of `size`, and puts all that it concludes in `verdict`. */
typedef void stream_parser(struct span text, size_t size, struct buffer *verdict);

static void compare_cuts(stream_parser *parse, struct span input)
{
    struct reader reader = reader_of(input);
    size_t size = 1 + reader_u8(&reader);
    AUTO_BUFFER struct buffer whole = {0};
    AUTO_BUFFER struct buffer cut = {0};
    parse(reader.rest, SIZE_MAX, &whole);
    parse(reader.rest, size, &cut);
    INVARIANT(span_equal(buffer_span(&whole), buffer_span(&cut)));
}

static struct span take_piece(struct reader *text, size_t size)
{
    return reader_take(text, size_min(size, text->rest.length));
}

static bool holds(struct span text, const char *part)
{
    return text.length > 0 && memmem(text.data, text.length, part, strlen(part));
}

/* The script's first field is what the server says once it has had a hello. */
static void watch_tls(struct span text, size_t size, struct buffer *verdict)
{
    struct tls_watch watch = {.endpoint = &(struct endpoint){HOST, 443, {0}}};
    struct reader rest = reader_of(text);
    struct reader server = reader_of(script_bytes(&rest));
    AUTO_BUFFER struct buffer held = {0};
    while (rest.rest.length > 0 && !watch.fault) {
        buffer_put(&held, take_piece(&rest, size));
        size_t cleared = tls_watch_client(&watch, buffer_span(&held));
        buffer_put(verdict, span_of(held.data, cleared));
        buffer_drop_front(&held, cleared);
    }
    if (watch.is_tls && verdict->length > 0)
        INVARIANT(watch.hello_count > 0);
    if (watch.hello_count > 0 && !watch.fault)
        INVARIANT(watch.name_length <= sizeof HOST &&
                  strncasecmp((const char *)watch.name, HOST ".", watch.name_length) == 0 &&
                  watch.name_length >= strlen(HOST));
    while (server.rest.length > 0 && !watch.fault && tls_watch_wants_server(&watch))
        tls_watch_server(&watch, take_piece(&server, size));
    buffer_put_format(verdict, "%s %d", watch.fault ?: "", watch.is_done);
}

static void check_target(struct span target)
{
    struct error error;
    struct reader reader = reader_of(target);
    AUTO_BUFFER struct buffer path = {0};
    AUTO_BUFFER struct buffer again = {0};
    if (!allow_normalise_path(reader_until(&reader, '?'), &path, &error))
        return;
    INVARIANT(!holds(buffer_span(&path), "/../") && !holds(buffer_span(&path), "//"));
    FUZZ_OK(allow_normalise_path(buffer_span(&path), &again, &error), &error);
    INVARIANT(span_equal(buffer_span(&path), buffer_span(&again)));
    if (allow_check_query(reader.rest, true, &error))
        INVARIANT(!holds(reader.rest, "&model=") && !holds(reader.rest, " "));
}

static void check_headers(struct span all)
{
    struct reader lines = reader_of(all);
    for (struct header header; header_take(&lines, &header);) {
        INVARIANT(!holds(header.value, "\n") && !holds(header.value, "\r"));
        if (span_is(header.name, "authorization") || span_is(header.name, "content_length"))
            INVARIANT(!header_may_go_out(header.name, all));
        if (span_is(header.name, "set-cookie"))
            INVARIANT(!header_may_come_in(header.name, all));
    }
    INVARIANT(reader_done(&lines));
}

static void read_request(struct span text, size_t size, struct buffer *verdict)
{
    AUTO_MESSAGE struct message message = {0};
    AUTO_BUFFER struct buffer held = {0};
    struct reader rest = reader_of(text);
    while (!message.is_whole && !message.fault) {
        size_t taken = held.length > 0 ? message_read(&message, buffer_span(&held)) : 0;
        if (taken > 0)
            buffer_drop_front(&held, taken);
        else if (rest.rest.length > 0)
            buffer_put(&held, take_piece(&rest, size));
        else
            break;
    }
    if (!message.is_whole || message.fault)
        return;
    check_target(buffer_span(&message.target));
    check_headers(buffer_span(&message.headers));
    buffer_put_format(verdict, "%s %zu ", message.method, held.length + rest.rest.length);
    buffer_put(verdict, buffer_span(&message.target));
    buffer_put(verdict, buffer_span(&message.headers));
    buffer_put(verdict, buffer_span(&message.body));
}

static void read_proxy_reply(struct span text, size_t size, struct buffer *verdict)
{
    struct proxy_reply reply = {PROXY_REPLY_PARTIAL, 0, 0};
    for (size_t seen = 0; seen < text.length && reply.form == PROXY_REPLY_PARTIAL;) {
        seen += size_min(size, text.length - seen);
        reply = proxy_read_reply(span_of(text.data, seen));
        INVARIANT(reply.length <= seen);
    }
    if (reply.form == PROXY_REPLY_WHOLE)
        buffer_put_format(verdict, "%u %zu", reply.status, reply.length);
}

static void count_tokens(struct span text, size_t size, struct buffer *verdict)
{
    AUTO(usage_release) struct usage usage = {0};
    for (struct reader rest = reader_of(text); rest.rest.length > 0;) {
        struct usage before = usage;
        usage_scan(&usage, take_piece(&rest, size));
        INVARIANT(usage.input >= before.input && usage.output >= before.output);
    }
    struct tokens tokens = usage_total(&usage, 1, 0, true);
    INVARIANT(tokens.input + tokens.output > 0);
    buffer_put_u64(verdict, tokens.input);
    buffer_put_u64(verdict, tokens.output);
}

static void redact(struct span text, size_t size, struct buffer *verdict)
{
    struct redactor redactor = {.secret = &(struct secret){.token = BYTES(TOKEN)}};
    for (struct reader rest = reader_of(text); rest.rest.length > 0;) {
        redactor_put(&redactor, take_piece(&rest, size), verdict);
        INVARIANT(redactor.held.length < strlen(TOKEN));
    }
    redactor_finish(&redactor, verdict);
    INVARIANT(!holds(buffer_span(verdict), TOKEN));
    INVARIANT(holds(text, TOKEN) || span_equal(text, buffer_span(verdict)));
}

static void check_rpc(struct span text, struct buffer *printed)
{
    struct error error;
    AUTO_RPC_MESSAGE struct rpc_message first = {0};
    AUTO_RPC_MESSAGE struct rpc_message second = {0};
    if (!rpc_parse(text, &first, &error))
        return;
    json_put_compact(printed, first.json);
    INVARIANT(!holds(buffer_span(printed), "\n"));
    FUZZ_OK(rpc_parse(buffer_span(printed), &second, &error), &error);
    INVARIANT(!second.mended && second.kind == first.kind && json_equal(first.json, second.json));
}

static void read_events(struct span text, size_t size, struct buffer *verdict)
{
    AUTO(event_stream_release) struct event_stream stream = {0};
    for (struct reader rest = reader_of(text); rest.rest.length > 0;) {
        struct reader piece = reader_of(take_piece(&rest, size));
        for (struct span data; event_stream_next(&stream, &piece, &data);) {
            AUTO_BUFFER struct buffer printed = {0};
            check_rpc(data, &printed);
            buffer_put_u32(verdict, data.length);
            buffer_put(verdict, data);
        }
        INVARIANT(event_stream_held(&stream) <= text.length);
    }
}

/* The model that is judged is the one that a lenient parser, which ignores case, finds. */
static void read_question(struct span body)
{
    struct error error;
    struct question question;
    if (!question_read(&question, body, &error) || body.length == 0)
        return;
    AUTO_JSON cJSON *lenient = cJSON_ParseWithLength((const char *)body.data, body.length);
    const char *model = cJSON_GetStringValue(cJSON_GetObjectItem(lenient, "model"));
    INVARIANT(!lenient || strcmp(model ?: "", question.model) == 0);
}

/* Terms have one spelling, which reads back as itself. */
static void read_packet(struct span bytes)
{
    static int ends[2];
    if (!ends[0])
        INVARIANT(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    send(ends[0], bytes.data, bytes.length, MSG_DONTWAIT);
    AUTO_PACKET struct packet packet = {0};
    AUTO_TERMS struct terms terms = {0};
    AUTO_TERMS struct terms again = {0};
    struct party party;
    if (packet_receive(ends[1], &packet) != 0 || !party_get(packet.head, "from", &party) ||
        !terms_get(packet.head, &terms))
        return;
    INVARIANT(!strchr(party.name, '/') && !strchr(party.partition.text, '/'));
    struct error error;
    struct capability capability = terms_capability(&terms);
    AUTO_FREE char *text = terms_text(&capability);
    FUZZ_OK(terms_parse(span_of_string(text), &again, &error), &error);
    INVARIANT(again.class == terms.class && strcmp(again.scope, terms.scope) == 0);
    INVARIANT((again.rights & RIGHT_WRITE) == (terms.rights & RIGHT_WRITE));
}

void fuzz_one(struct span input)
{
    static const struct fuzz_part parts[] = {{'q', read_question}, {'p', read_packet}};
    static const struct {
        char tag;
        stream_parser *parse;
    } streams[] = {{'T', watch_tls},    {'H', read_request}, {'P', read_proxy_reply},
                   {'U', count_tokens}, {'R', redact},       {'E', read_events}};
    struct reader reader = reader_of(input);
    char tag = (char)reader_u8(&reader);
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        if (streams[i].tag == tag) {
            compare_cuts(streams[i].parse, reader.rest);
            return;
        }
    }
    fuzz_dispatch(parts, COUNT_OF(parts), input);
}

#define RANDOM "0123456789abcdef0123456789abcdef"
#define HELLO_START "\1\0\0\x41\3\3" RANDOM
#define HELLO_END "\0\0\2\x13\1\1\0\0\x16\0\0\0\x0e\0\x0c\0\0\x09" HOST "\xfe\x0d\0\0"
#define HELLO "\x16\3\1\0\x45" HELLO_START HELLO_END

static void seed_tls(struct span client)
{
    struct buffer seed = {0};
    script_put(&seed, 'T', "1b", 6, BYTES("\x15\3\3\0\2\1\x70\x16\3\3\0\x26\2\0\0\x46\3\3" RANDOM));
    buffer_put(&seed, client);
    script_offer(&seed);
}

static void seed_json(char tag, const char *start, const char *text)
{
    AUTO_FREE char *whole = string_format("%s%s", start, text);
    for (char *quote = whole; (quote = strchr(quote, '\''));)
        *quote = '"';
    fuzz_seed_text(tag, whole);
}

static void seed_packet(const char *capability)
{
    AUTO_FREE char *head = string_format(
        "{\"from\":{\"name\":\"B\",\"partition\":\"b\",\"artifact\":\"sha256:" RANDOM RANDOM
        "\"},\"capability_id\":\"g1\",\"expires_in_ms\":5,\"capability\":\"%s\"}",
        capability);
    struct buffer seed = {0};
    script_put(&seed, 'p', "44", PACKET_VERSION, (unsigned)strlen(head));
    buffer_put_string(&seed, head);
    script_offer(&seed);
}

void fuzz_start(void)
{
    seed_tls(BYTES(HELLO));
    seed_tls(BYTES(HELLO "\x14\3\3\0\1\1" HELLO "more"));
    seed_tls(BYTES("\x16\3\1\0\x26" HELLO_START "\x16\3\1\0\x1f" HELLO_END));
    fuzz_seed_text('H', "\3POST /v1/%61/b?x=1&y HTTP/1.1\r\nHost: a\r\nAuthorization: b\r\n"
                        "Expect: 100-continue\r\nContent-Length: 2\r\n\r\n{}GET");
    fuzz_seed_text('H', "\3\r\nPUT / HTTP/1.1\r\nConnection: close, x\r\nSet-Cookie: a\r\n"
                        "Transfer-Encoding: chunked\r\n\r\n2;a=b\r\n{}\r\n0\r\n\r\n");
    fuzz_seed_text('P', "\3HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\nVia: a\r\n\r\nmore");
    fuzz_seed_text('R', "\2an sk-" TOKEN TOKEN " sk-s");
    seed_json('U', "\3data: ",
              "{'message':{'usage':{'input_tokens':3,'cache_read_input_tokens':1}},'text':'a\\'b'}"
              "\n{'usage':{'prompt_tokens':1,'completion_tokens':2,'total_tokens':9}}");
    seed_json('E',
              "\3\xef\xbb\xbf"
              "event: message\r\ndata: ",
              "{'jsonrpc':'2.0','id':1.0,\ndata:'method':'\\ud83d\\u0000','params':{}}\n\n: a\r\r");
    seed_json('q', "", "{'model':'m','max_tokens':7,'messages':[{'content':'\\u0000'}]}");
    seed_packet("filesystem=/w/d/:rw");
    seed_packet("network=[::1]:*");
    seed_packet("mcp=s");
}
