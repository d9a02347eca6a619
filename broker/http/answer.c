/* What the guest is sent: a server's reply in the host's framing, or an error of rvm's own. */
#include <errno.h>

#include "broker/http/exchange.h"
#include "broker/http/headers.h"

static bool is_head_request(const struct exchange *exchange)
{
    return exchange->message.method && !strcmp(exchange->message.method, "HEAD");
}

static bool has_body(const struct exchange *exchange, unsigned status)
{
    return !is_head_request(exchange) && status != HTTP_STATUS_NO_CONTENT &&
           status != HTTP_STATUS_NOT_MODIFIED;
}

static struct buffer *put_status(struct exchange *exchange, unsigned status)
{
    struct buffer *out = connection_output(exchange->connection);
    buffer_put_format(out, "HTTP/1.1 %u %s\r\n", status, http_status_str(status));
    if (!exchange->message.keeps_alive)
        buffer_put_string(out, "connection: close\r\n");
    return out;
}

void answer_continue(struct exchange *exchange)
{
    buffer_put_string(connection_output(exchange->connection), "HTTP/1.1 100 Continue\r\n\r\n");
}

/* Redaction changes a body's length, so each is sent in chunks; then a cut one shows, too. */
void answer_head(struct exchange *exchange, unsigned status, struct span headers)
{
    struct buffer *out = put_status(exchange, status);
    struct reader lines = reader_of(headers);
    for (struct header header; header_take(&lines, &header);) {
        if (!header_name_is(header.name, "content-length") || is_head_request(exchange))
            header_put(out, &header);
    }
    if (has_body(exchange, status) && exchange->message.takes_chunks)
        buffer_put_string(out, "transfer-encoding: chunked\r\n");
    buffer_put_string(out, "\r\n");
    connection_wake(exchange->connection);
}

void answer_body(struct exchange *exchange, struct span bytes)
{
    if (!has_body(exchange, exchange->call.status))
        return;
    struct buffer *out = connection_output(exchange->connection);
    if (exchange->message.takes_chunks)
        buffer_put_format(out, "%zx\r\n", bytes.length);
    buffer_put(out, bytes);
    if (exchange->message.takes_chunks)
        buffer_put_string(out, "\r\n");
    connection_wake(exchange->connection);
}

/* One shape serves both OpenAI's and Anthropic's clients. Takes `error`. */
static void send_error(struct exchange *exchange, enum http_status status, cJSON *error)
{
    AUTO_JSON cJSON *document = json_new_object();
    json_add_string(document, "type", "error");
    json_add(document, "error", error);
    AUTO_BUFFER struct buffer body = {0};
    INVARIANT(json_put_canonical(&body, document));
    buffer_put_u8(&body, '\n');

    struct buffer *out = put_status(exchange, status);
    buffer_put_format(out, "content-type: application/json\r\ncontent-length: %zu\r\n\r\n",
                      body.length);
    if (has_body(exchange, status))
        buffer_put(out, buffer_span(&body));
    exchange_finish(exchange);
}

static cJSON *new_error(const char *type, const char *text)
{
    cJSON *error = json_new_object();
    json_add_string(error, "type", type);
    json_add_format(error, "message", "rvm: %s", text);
    return error;
}

void answer_error(struct exchange *exchange, enum http_status status, const char *code,
                  const char *text)
{
    cJSON *error = new_error("api_error", text);
    json_add_string(error, "code", code);
    send_error(exchange, status, error);
}

void answer_refusal(struct exchange *exchange, int status)
{
    const struct broker *broker = exchange->connection->broker;
    AUTO_BUFFER struct buffer text = {0};
    if (broker->last_refusal == REASON_MALFORMED_RESOURCE && exchange->hearing.is_unreadable)
        buffer_put_format(&text, "refused, since this request cannot be judged: %s",
                          exchange->hearing.problem.text);
    else
        judge_put_refusal(broker, &text);
    bool is_quota = status == EDQUOT;
    cJSON *error =
        new_error(is_quota ? "rate_limit_error" : "permission_error", buffer_string(&text));
    json_add_string(error, "code", reason_name(broker->last_refusal));
    judge_add_refusal(broker, error);
    enum http_status usual = is_quota ? HTTP_STATUS_TOO_MANY_REQUESTS : HTTP_STATUS_FORBIDDEN;
    send_error(exchange, exchange->message.fault ? exchange->message.fault : usual, error);
}
