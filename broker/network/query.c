#include "broker/network/query.h"

#include <stdlib.h>

struct query {
    const char *name;
    struct request request;
    struct decision decision;
    char *rule; /* the decision's, whose policy may be replaced meanwhile */
    cJSON *details;
    cJSON *particulars;
    struct buffer copies[4]; /* of the request's spans */
};

static void keep(struct span *span, struct buffer *copy)
{
    buffer_put(copy, *span);
    *span = buffer_span(copy);
}

struct query *query_new(const struct operation *operation, const struct request *request,
                        const struct decision *decision)
{
    struct query *query = memory_new(1, sizeof *query);
    *query = (struct query){
        .name = operation->name,
        .request = *request,
        .decision = *decision,
        .details = json_copy_object(operation->details),
        .particulars = operation->particulars ? json_copy_object(operation->particulars) : NULL,
    };
    query->decision.rule = query->rule = decision->rule ? string_copy(decision->rule) : NULL;
    struct endpoint_resource *endpoint = &query->request.endpoint;
    keep(&endpoint->text, &query->copies[0]);
    keep(&endpoint->service, &query->copies[1]);
    keep(&endpoint->method, &query->copies[2]);
    keep(&endpoint->path, &query->copies[3]);
    return query;
}

void query_release(struct query **query)
{
    struct query *self = TAKE(*query);
    if (!self)
        return;
    free(self->rule);
    json_release(&self->details);
    json_release(&self->particulars);
    for (size_t i = 0; i < COUNT_OF(self->copies); i++)
        buffer_release(&self->copies[i]);
    free(self);
}

void query_abandon(struct query *query, struct broker *broker)
{
    json_add_string(query->details, "resolver", "host");
    struct operation operation = {query->name, &query->request, 1, .details = query->details,
                                  .particulars = query->particulars};
    uint64_t seq;
    if (judge_settle(broker, &operation, &query->decision, &seq) != 0)
        return;
    AUTO_JSON cJSON *outcome = json_new_object();
    json_add_string(outcome, "error", "abandoned");
    judge_outcome(broker, seq, outcome);
}
