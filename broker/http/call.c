/* An allowed request on its way: the transfer, its quotas, and its outcome receipt. */
#include <errno.h>

#include "broker/http/exchange.h"
#include "broker/http/headers.h"
#include "broker/http/http.h"
#include "support/clock.h"

/* Past this, the server is made to wait for the guest. */
#define OUTPUT_WINDOW (64 * KIB)

#define FREE_PATH "/v1/messages/count_tokens"

static struct broker *broker_of(const struct exchange *exchange)
{
    return exchange->connection->broker;
}

static struct decision decide_bytes(const struct exchange *exchange, size_t wanted)
{
    const struct hearing *hearing = &exchange->hearing;
    const struct gate *gate = broker_of(exchange)->gate;
    if (!exchange->site->is_model)
        return route_decide_bytes(&hearing->route, gate, wanted, clock_monotonic());
    return gate_decide_bytes(gate, hearing->request.capability, QUOTA_NET_BYTES, wanted,
                             clock_monotonic());
}

/* Consumes `size` of net-bytes and returns 0, or records a refusal and returns its status. */
static int move_bytes(struct exchange *exchange, const char *direction, size_t size)
{
    struct operation operation = {
        .name = direction,
        .requests = &exchange->hearing.request,
        .count = 1,
        .details = exchange->hearing.details,
    };
    return judge_transfer(broker_of(exchange), &operation, decide_bytes(exchange, size), size);
}

static void charge_up_to(struct exchange *exchange, uint64_t tokens)
{
    struct http_call *call = &exchange->call;
    if (tokens <= call->tokens_charged)
        return;
    judge_charge(broker_of(exchange), QUOTA_TOKENS, tokens - call->tokens_charged);
    call->tokens_charged = tokens;
}

static struct tokens count_tokens(const struct exchange *exchange, bool reply_is_whole)
{
    const struct http_call *call = &exchange->call;
    size_t request_size = exchange->message.body.length;
    bool did_no_work = !call->may_have_arrived || call->status >= HTTP_STATUS_MULTIPLE_CHOICES ||
                       request_size == 0 ||
                       span_is(buffer_span(&exchange->hearing.path), FREE_PATH);
    if (did_no_work)
        return (struct tokens){call->usage.input, call->usage.output, .estimated = false};
    return usage_total(&call->usage, request_size, exchange->hearing.question.output_limit,
                       reply_is_whole);
}

void http_call_close(struct exchange *exchange, const char *error)
{
    struct http_call *call = &exchange->call;
    if (!call->is_open)
        return;
    if (decide_bytes(exchange, 0).verdict != VERDICT_ALLOW)
        transfer_halt(&call->transfer);
    transfer_cancel(&call->transfer);
    runner_stop_waiting(&call->waiter);

    AUTO_JSON cJSON *details = json_new_object();
    if (error)
        json_add_string(details, "error", error);
    json_add_u64(details, "bytes_sent", call->bytes_sent);
    json_add_u64(details, "bytes_received", call->bytes_received);
    if (call->status) {
        json_add_u64(details, "status", call->status);
        witness_add_salted_stream(details, "response", &call->reply);
    }
    if (exchange->site->is_model) {
        struct tokens tokens = count_tokens(exchange, !error);
        charge_up_to(exchange, tokens.input + tokens.output);
        json_add_u64(details, "tokens", tokens.input + tokens.output);
        json_add_u64(details, "input_tokens", tokens.input);
        json_add_u64(details, "output_tokens", tokens.output);
        json_add_bool(details, "tokens_estimated", tokens.estimated);
    }
    judge_outcome(broker_of(exchange), call->seq, details);
    usage_release(&call->usage);
    *call = (struct http_call){0};
    broker_of(exchange)->services->http->calls_open--;
}

/* Once the head has gone, the only way to tell of a failure is to close without the last chunk. */
static void break_off(struct exchange *exchange, const char *error)
{
    http_call_close(exchange, error);
    exchange->message.keeps_alive = false;
    exchange_finish(exchange);
}

static void give_up(struct exchange *exchange, const char *code, const struct error *failure)
{
    http_call_close(exchange, code);
    answer_error(exchange, HTTP_STATUS_BAD_GATEWAY, code, failure->text);
}

/* False if the call has ended for it. */
static bool admit(struct exchange *exchange, const char *direction, size_t size)
{
    int status = broker_of(exchange)->ended ? EIO : move_bytes(exchange, direction, size);
    if (status == 0)
        return true;
    const char *why = status == EIO ? "abandoned" : reason_name(broker_of(exchange)->last_refusal);
    if (exchange->call.status || status == EIO) {
        break_off(exchange, why);
    } else {
        http_call_close(exchange, why);
        answer_refusal(exchange, status);
    }
    return false;
}

static void on_head(void *owner, unsigned status, struct span headers)
{
    struct exchange *exchange = owner;
    if (!admit(exchange, "receive", headers.length))
        return;
    exchange->call.status = status;
    answer_head(exchange, status, headers);
}

static void on_body(void *owner, struct span bytes)
{
    struct exchange *exchange = owner;
    struct http_call *call = &exchange->call;
    if (exchange->site->is_model) {
        /* At once: a client may ask again as soon as it has seen the last event. */
        usage_scan(&call->usage, bytes);
        charge_up_to(exchange, call->usage.input + call->usage.output);
    }
    if (!admit(exchange, "receive", bytes.length))
        return;
    call->bytes_received += bytes.length;
    hasher_add(&call->reply.hasher, bytes);
    answer_body(exchange, bytes);
    if (exchange->connection->output.length >= OUTPUT_WINDOW)
        transfer_pause(call->transfer, true);
}

static void on_unreachable(struct exchange *exchange, const struct error *failure)
{
    struct hearing *hearing = &exchange->hearing;
    exchange->call.may_have_arrived = false;
    exchange->call.bytes_sent = 0;
    if (exchange->site->is_model || broker_of(exchange)->ended ||
        !route_has_another(&hearing->route, &hearing->operation)) {
        give_up(exchange, "unreachable", failure);
        return;
    }
    http_call_close(exchange, "unreachable");
    hearing_put(exchange);
}

static void on_end(void *owner, const struct error *failure)
{
    struct exchange *exchange = owner;
    exchange->call.transfer = NULL;
    if (!failure) {
        answer_body(exchange, span_of_string(""));
        http_call_close(exchange, NULL);
        exchange_finish(exchange);
    } else if (exchange->call.status) {
        break_off(exchange, "broken_reply");
    } else if (failure->system_code == ENOTCONN) {
        on_unreachable(exchange, failure);
    } else {
        give_up(exchange, "broken_reply", failure);
    }
}

/* A model's body was judged as JSON, so the server must not read it as a form or in UTF-16. */
static void put_headers(const struct exchange *exchange, struct buffer *out)
{
    bool is_json = exchange->site->is_model && exchange->message.body.length > 0;
    struct span given = buffer_span(&exchange->message.headers);
    struct reader lines = reader_of(given);
    for (struct header header; header_take(&lines, &header);) {
        if (header_may_go_out(header.name, given) &&
            !(is_json && header_name_is(header.name, "content-type")))
            header_put(out, &header);
    }
    if (is_json)
        buffer_put_string(out, "content-type: application/json\r\n");
}

static void send_request(struct exchange *exchange)
{
    static const struct transfer_events events = {on_head, on_body, on_end};
    struct hearing *hearing = &exchange->hearing;
    struct http_call *call = &exchange->call;
    AUTO_FREE char *target =
        site_target(exchange->site, buffer_string(&hearing->path), hearing->query);
    AUTO_BUFFER struct buffer headers = {0};
    put_headers(exchange, &headers);
    struct upstream_request request = {
        .method = exchange->message.method,
        .target = target,
        .headers = buffer_span(&headers),
        .body = buffer_span(&exchange->message.body),
        .address = hearing->route.ip,
    };
    if (!admit(exchange, "send", strlen(target) + headers.length + request.body.length))
        return;
    struct error error;
    call->transfer = upstream_send(exchange->site->upstream, broker_of(exchange)->loop, &request,
                                   &events, exchange, &error);
    if (!call->transfer) {
        give_up(exchange, "unreachable", &error);
        return;
    }
    call->may_have_arrived = true;
    call->bytes_sent = request.body.length;
}

static void on_runner(struct runner_waiter *waiter, const struct error *failure)
{
    struct exchange *exchange = CONTAINER_OF(waiter, struct exchange, call.waiter);
    if (failure)
        give_up(exchange, "runner_failed", failure);
    else
        send_request(exchange);
}

void http_call_start(struct exchange *exchange, uint64_t seq)
{
    struct http_call *call = &exchange->call;
    *call = (struct http_call){.is_open = true, .seq = seq, .waiter.done = on_runner};
    witness_salted_start(&call->reply);
    broker_of(exchange)->services->http->calls_open++;
    if (exchange->site->runner)
        runner_await(exchange->site->runner, broker_of(exchange), &call->waiter);
    else
        send_request(exchange);
}
