/* A guest's HTTP request, as model.invoke or net.connect. */
#include <errno.h>
#include <strings.h>

#include "broker/http/exchange.h"
#include "broker/http/headers.h"

/* How much of a body an approver is shown. The digest binds the rest. */
#define BODY_SHOWN (2 * KIB)

static bool is_for_model(const struct exchange *exchange)
{
    const char *domain = strcasestr(exchange->host, SITE_MODEL_DOMAIN);
    return exchange->site ? exchange->site->is_model : domain != NULL;
}

static void name_resource(const struct exchange *exchange, struct buffer *out)
{
    const struct site *site = exchange->site;
    const char *host = exchange->host;
    if (site && site->is_model)
        buffer_put_string(out, site->name);
    else if (site)
        endpoint_put(out, &site->upstream->endpoint);
    else if (is_for_model(exchange))
        buffer_put(out, span_of(host, (size_t)(strcasestr(host, SITE_MODEL_DOMAIN) - host)));
    else
        buffer_put_format(out, "%s:80", host);
}

/* A target may be a whole URL (RFC 9112, section 3.2.2). Another origin stays, to be refused. */
static struct span without_origin(struct span target, const char *host)
{
    AUTO_FREE char *origin = string_format("http://%s", host);
    struct reader reader = reader_of(target);
    struct span given = reader_take(&reader, strlen(origin));
    if (reader.failed || strncasecmp(origin, (const char *)given.data, given.length) != 0)
        return target;
    reader_accept(&reader, ":80");
    return reader.rest;
}

static bool read_request(struct exchange *exchange, struct error *error)
{
    struct hearing *self = &exchange->hearing;
    const struct message *message = &exchange->message;
    const struct site *site = exchange->site;
    struct reader target = reader_of(without_origin(buffer_span(&message->target), exchange->host));
    struct span path = reader_until(&target, '?');
    self->query = target.rest;
    if (message->fault)
        return fail(error, ERROR_POLICY, "%s", message->problem);
    if (!site)
        return allow_normalise_path(path, &self->path, error);
    if (!site_put_path(site, path, &self->path, error) ||
        !allow_check_query(self->query, site->is_model, error))
        return false;
    if (!site->is_model || !site->is_granted)
        return true;
    if (header_find(buffer_span(&message->headers), "content-encoding").length > 0)
        return fail(error, ERROR_POLICY, "its body is encoded");
    return question_read(&self->question, buffer_span(&message->body), error) ||
           fail_within(error, "its body");
}

static enum reason find_exclusion(struct exchange *exchange)
{
    const struct site *site = exchange->site;
    if (!site || !site->is_granted)
        return REASON_NOT_GRANTED;
    if (exchange->hearing.is_unreadable)
        return REASON_MALFORMED_RESOURCE;
    return allow_list_has(&site->allow, exchange->message.method,
                          buffer_string(&exchange->hearing.path))
               ? REASON_ALLOWED
               : REASON_ROUTE_NOT_ALLOWED;
}

static void fill_request(struct exchange *exchange, struct span method)
{
    struct hearing *self = &exchange->hearing;
    struct request *request = &self->request;
    request->excluded = find_exclusion(exchange);
    if (is_for_model(exchange)) {
        request->action = ACTION_MODEL_INVOKE;
        request->model = (struct model_resource){
            .name = buffer_span(&self->resource),
            .method = method,
            .path = buffer_span(&self->path),
            .model = span_of_string(self->question.model),
        };
    } else {
        request->action = ACTION_NET_CONNECT;
        request->endpoint = (struct endpoint_resource){
            .text = buffer_span(&self->resource),
            .service = span_of_string(exchange->site ? exchange->site->name : ""),
            .method = method,
            .path = buffer_span(&self->path),
        };
    }
}

static void describe(struct exchange *exchange, struct span method)
{
    struct hearing *self = &exchange->hearing;
    struct span body = buffer_span(&exchange->message.body);
    cJSON *details = self->details = json_new_object();
    json_add_bytes(details, "method", method);
    witness_add_name(details, "path", buffer_span(&self->path));
    if (exchange->site && !exchange->site->is_model)
        json_add_string(details, "service", exchange->site->name);
    if (*self->question.model)
        json_add_string(details, "model", self->question.model);

    cJSON *particulars = self->particulars = json_copy_object(details);
    struct digest digest = digest_of(body);
    json_add_bytes(particulars, "query", self->query);
    json_add_bytes(particulars, "body", span_of(body.data, size_min(body.length, BODY_SHOWN)));
    json_add_u64(particulars, "body_size", body.length);
    json_add_string(particulars, "body_sha256", digest_hex(&digest).text);
    /* A service may be told what to do in them. A model's clients number their retries there. */
    if (!is_for_model(exchange))
        json_add_bytes(particulars, "headers", buffer_span(&exchange->message.headers));

    if (self->query.length > 0)
        witness_add_salted(details, "query", self->query);
    witness_add_salted(details, "request", body);
}

void hearing_prepare(struct exchange *exchange)
{
    struct hearing *self = &exchange->hearing;
    struct span method = span_of_string(exchange->message.method ? exchange->message.method : "");
    name_resource(exchange, &self->resource);
    self->is_unreadable = !read_request(exchange, &self->problem);
    fill_request(exchange, method);
    describe(exchange, method);
    self->operation = (struct operation){
        .name = "request",
        .requests = &self->request,
        .count = 1,
        .details = self->details,
        .particulars = self->particulars,
        .asker = exchange->connection,
    };
}

void hearing_put(struct exchange *exchange)
{
    struct hearing *self = &exchange->hearing;
    struct connection *connection = exchange->connection;
    connection->paused = true;
    uint64_t seq = 0;
    int status;
    if (self->request.action == ACTION_MODEL_INVOKE) {
        self->request.capability = judge_choose(connection, &self->request);
        status = judge(connection->broker, &self->operation, &seq);
    } else {
        status = route_judge(&self->route, &self->operation, &seq);
    }

    if (status == 0)
        http_call_start(exchange, seq);
    else if (status == EACCES || status == EDQUOT)
        answer_refusal(exchange, status);
    else if (status != JUDGE_HELD)
        answer_error(exchange, HTTP_STATUS_BAD_GATEWAY, "unreachable",
                     status == EHOSTUNREACH ? "the service's host name does not resolve"
                                            : "the request cannot be recorded");
}

void hearing_release(struct hearing *hearing)
{
    route_release(&hearing->route);
    json_release(&hearing->details);
    json_release(&hearing->particulars);
    buffer_release(&hearing->resource);
    buffer_release(&hearing->path);
    *hearing = (struct hearing){0};
}
