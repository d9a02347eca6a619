#include "broker/http/foresee.h"

#include <stdlib.h>

#include "broker/http/http.h"

/* The request goes through the same parser as a guest's, so that it has the same faults. */
static void write_request(struct buffer *out, const struct http_sketch *sketch)
{
    AUTO_BUFFER struct buffer body = {0};
    if (sketch->model) {
        AUTO_JSON cJSON *json = json_new_object();
        json_add_string(json, "model", sketch->model);
        json_put_compact(&body, json);
    }
    buffer_put_format(out, "%s %s HTTP/1.1\r\nHost: guest\r\nContent-Length: %zu\r\n\r\n%s",
                      sketch->method, sketch->target, body.length, buffer_string(&body));
}

static bool read_request(struct message *message, struct span text)
{
    struct reader rest = reader_of(text);
    for (size_t size = 1; size > 0 && !message->is_whole && !message->fault;) {
        size = reader_done(&rest) ? 0 : message_read(message, rest.rest);
        reader_take(&rest, size);
    }
    return message->is_whole && !message->fault && reader_done(&rest);
}

struct exchange *http_foresee(const struct http *http, const struct http_sketch *sketch,
                              struct error *error)
{
    AUTO(http_foresee_release) struct exchange *exchange = memory_new(1, sizeof *exchange);
    exchange->host = string_format("%s%s", sketch->name,
                                   sketch->is_model ? SITE_MODEL_DOMAIN : SITE_SERVICE_DOMAIN);
    exchange->site = http_find_site(http, exchange->host);
    AUTO_BUFFER struct buffer text = {0};
    write_request(&text, sketch);
    if (!read_request(&exchange->message, buffer_span(&text))) {
        error_set(error, ERROR_USAGE,
                  "'%s %s' is not an HTTP request; write it like --method GET --path /v1/models",
                  sketch->method, sketch->target);
        return NULL;
    }
    hearing_prepare(exchange);
    return TAKE(exchange);
}

void http_foresee_release(struct exchange **exchange)
{
    AUTO_FREE struct exchange *self = TAKE(*exchange);
    if (!self)
        return;
    hearing_release(&self->hearing);
    message_release(&self->message);
    free(self->host);
}
