#include "broker/http/exchange.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "broker/http/http.h"

#define INPUT_LIMIT (2 * MESSAGE_MAX_HEAD)
#define MAX_BYTES_HELD (4 * MESSAGE_MAX_BODY)
#define MAX_CALLS_OPEN 64

static struct http *http_of(const struct exchange *exchange)
{
    return exchange->connection->broker->services->http;
}

static void forget_request(struct exchange *self)
{
    http_of(self)->bytes_held -= TAKE(self->bytes_held);
    loop_unwatch(self->connection->broker->loop, &self->hangup);
    hearing_release(&self->hearing);
    message_release(&self->message);
}

void exchange_finish(struct exchange *exchange)
{
    struct connection *connection = exchange->connection;
    connection->closing = !exchange->message.keeps_alive;
    connection->paused = false;
    forget_request(exchange);
    connection_wake(connection);
}

static void hung_up(struct watch *watch, uint32_t events)
{
    (void)events;
    struct exchange *self = CONTAINER_OF(watch, struct exchange, hangup);
    connection_drop(self->connection);
}

static void answer_busy(struct exchange *self)
{
    self->message.keeps_alive &= self->message.is_whole;
    answer_error(self, HTTP_STATUS_SERVICE_UNAVAILABLE, "busy",
                 "this agent has too many requests under way, or too large ones; try again");
}

static void begin(struct exchange *self)
{
    struct broker *broker = self->connection->broker;
    struct error error;
    if (!loop_watch(broker->loop, &self->hangup, EPOLLHUP, &error)) {
        broker_fail(broker, &error);
        return;
    }
    hearing_prepare(self);
    hearing_put(self);
}

static size_t serve(struct connection *connection, struct span input)
{
    struct exchange *self = connection->state;
    struct message *message = &self->message;
    struct http *http = http_of(self);
    size_t taken = message_read(message, input);
    http->bytes_held += message->body.length - self->bytes_held;
    self->bytes_held = message->body.length;

    if (message->fault) {
        message->keeps_alive = false;
        begin(self);
    } else if (http->bytes_held > MAX_BYTES_HELD ||
               (message->is_whole && http->calls_open >= MAX_CALLS_OPEN)) {
        answer_busy(self);
    } else if (message->is_whole) {
        begin(self);
    } else if (TAKE(message->expects_continue)) {
        answer_continue(self);
    }
    return taken;
}

static void drained(struct connection *connection)
{
    struct exchange *self = connection->state;
    if (self->call.transfer && !connection->output_refused)
        transfer_pause(self->call.transfer, false);
    else if (connection->output_refused)
        connection->closing = true;
}

static void resume(struct connection *connection)
{
    hearing_put(connection->state);
}

static void close_exchange(struct connection *connection)
{
    struct exchange *self = connection->state;
    http_call_close(self, "abandoned");
    forget_request(self);
    fd_release(&self->hangup.fd);
    free(self->host);
    free(self);
}

static const struct service http_service = {
    .input_limit = INPUT_LIMIT,
    .serve = serve,
    .drained = drained,
    .resume = resume,
    .close = close_exchange,
};

/* A later grant's, if the launch did not prepare it. */
static const struct site *find_granted_site(const struct services *services, const char *host)
{
    for (const struct services *each = services; each; each = each->annex) {
        const struct site *site = http_find_site(each->http, host);
        if (site && site->is_granted)
            return site;
    }
    return http_find_site(services->http, host);
}

/* Any name is taken: its requests are then refused in HTTP, which a client can show. */
int http_accept(struct connection *connection, struct span body)
{
    AUTO_FREE char *host = span_to_string(body);
    if (!host || body.length > ENDPOINT_MAX_HOST)
        return EINVAL;
    int twin = fcntl(connection->watch.fd, F_DUPFD_CLOEXEC, 0);
    if (twin < 0)
        return errno;
    struct services *services = connection->broker->services;
    if (!services->http)
        services->http = memory_new(1, sizeof *services->http);

    struct exchange *self = memory_new(1, sizeof *self);
    self->connection = connection;
    self->hangup = (struct watch){.fd = twin, .ready = hung_up};
    self->site = find_granted_site(services, host);
    self->host = TAKE(host);
    connection->state = self;
    connection->service = &http_service;
    return 0;
}
