/* The supervisor's end of one transfer: what goes to rvm-http, and what may come back from it. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "broker/http/headers.h"
#include "broker/http/redactor.h"
#include "broker/http/server.h"
#include "broker/http/wire.h"
#include "broker/network/route.h"
#include "support/clock.h"
#include "support/number.h"

/* Each is compared with all the others, to see whether Connection names it. */
#define MAX_REPLY_HEADERS 512

#define STATUS_FIRST_FINAL 200
#define STATUS_PARTIAL_CONTENT 206
#define STATUS_LAST 599
/* Only a name's lookup holds rvm-http up for long, and then it has no connection. */
#define HALT_WAIT SECOND

struct transfer {
    const struct upstream *upstream;
    struct loop *loop;
    struct watch watch;
    const struct transfer_events *events;
    void *owner;

    struct buffer request;
    size_t sent;
    struct buffer frame;   /* never more than one, so that a pause leaves nothing waiting here */
    enum wire_frame stage; /* of the latest frame */
    struct redactor redactor;
};

/* Not frame_put: a request's part may be far longer than the channel's frames. */
static void put_part(struct buffer *out, enum wire_frame type, struct span body)
{
    buffer_put_u32(out, type);
    buffer_put_counted(out, body);
}

static bool may_send(const struct upstream *upstream, struct span name, struct span lines)
{
    if (!header_may_go_out(name, lines))
        return false;
    /* Ranges would fetch an echo of the secret in pieces. A server may always ignore them. */
    return !upstream->header_name ||
           !(header_name_is(name, upstream->header_name) || header_name_is(name, "range") ||
             header_name_is(name, "if-range") || header_name_is(name, "request-range"));
}

static void put_route(struct buffer *out, const struct upstream *upstream,
                      const struct ip_address *ip)
{
    static const struct ip_address loopback = {AF_INET, {127, 0, 0, 1}};
    if (ip->family) {
        AUTO_FREE char *address =
            string_format(ip->family == AF_INET6 ? "::[%s]:" : "::%s:", ip_to_text(ip).text);
        put_part(out, WIRE_ADDRESS, span_of_string(address));
    } else if (endpoint_is_in_domain(&upstream->endpoint, ".localhost")) {
        ip = &loopback; /* libcurl knows both addresses, and makes no query */
    }
    /* Not the operator's URL: libcurl parses that otherwise, and quotes it in its errors. */
    const struct proxy *proxy = route_choose_proxy(upstream->network, ip);
    if (proxy)
        put_part(out, WIRE_PROXY, span_of_string(proxy->name));
    if (proxy && proxy->credentials)
        put_part(out, WIRE_PROXY_CREDENTIALS, span_of_string(proxy->credentials));
}

static void put_request(struct buffer *out, const struct upstream *upstream,
                        const struct upstream_request *request)
{
    AUTO_FREE char *url = request->target
                              ? string_format("%s%s", upstream->origin, request->target)
                              : string_format("%s%s%s%s", upstream->origin, upstream->path,
                                              *upstream->query ? "?" : "", upstream->query);
    put_part(out, WIRE_URL, span_of_string(url));
    put_part(out, WIRE_METHOD, span_of_string(request->method));

    AUTO_BUFFER struct buffer headers = {0};
    struct reader lines = reader_of(request->headers);
    for (struct header header; header_take(&lines, &header);) {
        if (may_send(upstream, header.name, request->headers))
            header_put(&headers, &header);
    }
    put_part(out, WIRE_HEADERS, buffer_span(&headers));

    if (upstream->network)
        put_route(out, upstream, request->address.family ? &request->address : &upstream->address);
    put_part(out, WIRE_CERTIFICATES, buffer_span(&upstream->certificates));
    put_part(out, WIRE_CONTENT, request->body);
}

void transfer_cancel(struct transfer **transfer)
{
    struct transfer *self = TAKE(*transfer);
    if (!self)
        return;
    loop_unwatch(self->loop, &self->watch);
    fd_release(&self->watch.fd);
    buffer_release(&self->request);
    if (self->frame.data)
        explicit_bzero(self->frame.data, self->frame.capacity);
    buffer_release(&self->frame);
    redactor_release(&self->redactor);
    free(self);
}

void transfer_halt(struct transfer **transfer)
{
    if (!*transfer)
        return;
    struct pollfd stream = {.fd = (*transfer)->watch.fd, .events = POLLIN};
    struct buffer *unwanted = &(*transfer)->frame;
    uint8_t *room = buffer_reserve(unwanted, WIRE_MAX_REPLY_FRAME);
    shutdown(stream.fd, SHUT_WR);
    uint64_t deadline = clock_monotonic() + HALT_WAIT;
    for (uint64_t now; (now = clock_monotonic()) < deadline;) {
        if (poll(&stream, 1, (int)((deadline - now) / MILLISECOND)) <= 0 ||
            recv(stream.fd, room, WIRE_MAX_REPLY_FRAME, MSG_DONTWAIT) <= 0)
            break;
    }
    transfer_cancel(transfer);
}

static void redact_whole(const struct transfer *self, struct span text, struct buffer *out)
{
    struct redactor redactor = {.secret = &self->upstream->secret};
    redactor_put(&redactor, text, out);
    redactor_finish(&redactor, out);
}

/* `problem` is empty for a whole reply. What a broken one held back is never let out. */
static void end(struct transfer *self, struct span problem)
{
    AUTO_BUFFER struct buffer text = {0};
    redact_whole(self, problem, &text);
    struct error failure;
    error_set(&failure, ERROR_IO, "%s: %s", self->upstream->origin, buffer_string(&text));
    failure.system_code = self->stage < WIRE_CONNECTED ? ENOTCONN : 0;
    const struct transfer_events *events = self->events;
    void *owner = self->owner;
    transfer_cancel(&self);
    events->ended(owner, text.length > 0 ? &failure : NULL);
}

/* Returns what is wrong with the head, or NULL. */
static const char *filter_head(const struct transfer *self, unsigned status, struct span head,
                               struct buffer *out)
{
    size_t count = 0;
    for (size_t i = 0; i < head.length; i++)
        count += head.data[i] == '\n';
    if (count > MAX_REPLY_HEADERS)
        return "the reply has more than " NUMBER_TEXT(MAX_REPLY_HEADERS) " headers";
    struct reader lines = reader_of(head);
    for (struct header header; header_take(&lines, &header);) {
        if ((header_name_is(header.name, "content-encoding") && header.value.length > 0 &&
             !header_name_is(header.value, "identity")) ||
            (header_name_is(header.name, "transfer-encoding") &&
             !header_name_is(header.value, "chunked")))
            return "the reply is encoded, which was not asked for, so rvm cannot inspect it";
        if (header_may_come_in(header.name, head))
            header_put(out, &header);
    }
    if (status == STATUS_PARTIAL_CONTENT && self->upstream->header_name)
        return "the reply is a part, which was not asked for, so rvm cannot inspect it";
    bool is_sound = reader_done(&lines) && status >= STATUS_FIRST_FINAL && status <= STATUS_LAST;
    return is_sound ? NULL : "the reply's head is malformed";
}

static void take_head(struct transfer *self, struct span body)
{
    struct reader reader = reader_of(body);
    unsigned status = reader_u32(&reader);
    AUTO_BUFFER struct buffer redacted = {0};
    AUTO_BUFFER struct buffer headers = {0};
    redact_whole(self, reader.rest, &redacted);
    const char *problem = filter_head(self, status, buffer_span(&redacted), &headers);
    if (problem)
        end(self, span_of_string(problem));
    else
        self->events->head(self->owner, status, buffer_span(&headers));
}

static void take_body(struct transfer *self, struct span bytes, bool is_last)
{
    AUTO_BUFFER struct buffer clean = {0};
    redactor_put(&self->redactor, bytes, &clean);
    if (is_last)
        redactor_finish(&self->redactor, &clean);
    if (clean.length > 0)
        self->events->body(self->owner, buffer_span(&clean));
}

/* Each way out makes at most one event, and makes it last: the event may free the transfer. */
static void take_frame(struct transfer *self, uint32_t type, struct span body)
{
    bool has_head = self->stage >= WIRE_HEAD;
    bool is_whole = type == WIRE_END && body.length == 0;
    if (is_whole && self->redactor.held.length > 0) {
        take_body(self, body, true); /* the frame stays, for the next turn */
        return;
    }
    buffer_truncate(&self->frame, 0);
    if (type == WIRE_CONNECTED && !has_head) {
        self->stage = WIRE_CONNECTED;
    } else if (type == WIRE_HEAD && !has_head) {
        self->stage = WIRE_HEAD;
        take_head(self, body);
    } else if (type == WIRE_BODY && has_head) {
        take_body(self, body, false);
    } else if (type == WIRE_END && (has_head || !is_whole)) {
        end(self, body);
    } else {
        end(self, span_of_string("the reply is out of order"));
    }
}

static void receive(struct transfer *self)
{
    for (;;) {
        struct reader reader = reader_of(buffer_span(&self->frame));
        uint32_t type = reader_u32(&reader);
        uint32_t length = reader_u32(&reader);
        size_t missing = sizeof(struct frame_header) + length - self->frame.length;
        if (missing == 0) {
            take_frame(self, type, reader.rest);
            return;
        }
        if (length > WIRE_MAX_REPLY_FRAME)
            break;
        ssize_t count =
            recv(self->watch.fd, buffer_reserve(&self->frame, missing), missing, MSG_DONTWAIT);
        if (count < 0 && errno == EAGAIN)
            return;
        if (count <= 0)
            break;
        buffer_commit(&self->frame, (size_t)count);
    }
    end(self, span_of_string(UPSTREAM_PROGRAM " stopped before the reply's end"));
}

void transfer_pause(struct transfer *transfer, bool paused)
{
    uint32_t events = transfer->request.length > 0 ? EPOLLOUT : EPOLLIN;
    struct error error;
    /* This fails only when the kernel has no memory left. */
    INVARIANT(loop_watch(transfer->loop, &transfer->watch, paused ? 0 : events, &error));
}

static void transfer_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    struct transfer *self = CONTAINER_OF(watch, struct transfer, watch);
    if (self->request.length == 0) {
        receive(self);
        return;
    }
    ssize_t count = send(watch->fd, &self->request.data[self->sent],
                         self->request.length - self->sent, MSG_DONTWAIT | MSG_NOSIGNAL);
    self->sent += count > 0 ? (size_t)count : 0;
    if (self->sent == self->request.length || (count < 0 && errno != EAGAIN)) {
        buffer_release(&self->request);
        transfer_pause(self, false);
    }
}

struct transfer *upstream_send(struct upstream *upstream, struct loop *loop,
                               const struct upstream_request *request,
                               const struct transfer_events *events, void *owner,
                               struct error *error)
{
    int stream = client_program_order(upstream, error);
    if (stream < 0)
        return NULL;
    AUTO(transfer_cancel) struct transfer *self = memory_new(1, sizeof *self);
    *self = (struct transfer){
        .upstream = upstream,
        .loop = loop,
        .watch = {.fd = stream, .ready = transfer_ready},
        .events = events,
        .owner = owner,
        .redactor = {.secret = &upstream->secret},
    };
    put_request(&self->request, upstream, request);
    return loop_watch(loop, &self->watch, EPOLLOUT, error) ? TAKE(self) : NULL;
}
