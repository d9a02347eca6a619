/*
 * One of the guest's HTTP connections. Its requests are served one at a time:
 *
 *   exchange.c  reads a request, whole
 *   hearing.c   puts it to the gate
 *   call.c      sends it on, and relays, meters and records the reply
 *   answer.c    writes HTTP to the guest
 */
#pragma once

#include "broker/http/message.h"
#include "broker/http/question.h"
#include "broker/http/runner.h"
#include "broker/http/site.h"
#include "broker/http/usage.h"
#include "broker/network/route.h"

/* A request as the gate is shown it. */
struct hearing {
    struct buffer resource; /* a model's name, or HOST:PORT */
    struct buffer path;
    struct span query;
    struct question question;
    bool is_unreadable;
    struct error problem; /* why it is */

    struct request request;
    struct operation operation;
    cJSON *details;
    cJSON *particulars;
    struct route route; /* for a service */
};

/* A request that was allowed. */
struct http_call {
    bool is_open; /* it has a decision, and no outcome yet */
    uint64_t seq;
    struct runner_waiter waiter;
    struct transfer *transfer;
    bool may_have_arrived;
    unsigned status; /* 0 until the reply's head is passed on */
    uint64_t bytes_sent;
    uint64_t bytes_received;
    struct salted_hasher reply;
    struct usage usage;
    uint64_t tokens_charged;
};

struct exchange {
    struct connection *connection;
    struct watch hangup; /* a paused connection would not hear of it */
    char *host;
    const struct site *site; /* NULL if the config has none of that name */

    /* Of the present request. */
    struct message message;
    size_t bytes_held;
    struct hearing hearing;
    struct http_call call;
};

/* The request has had its answer: go on to the next, or close. */
void exchange_finish(struct exchange *exchange);

void hearing_prepare(struct exchange *exchange);
/* Also for putting it again. It ends in http_call_start, an answer, or a wait. */
void hearing_put(struct exchange *exchange);
void hearing_release(struct hearing *hearing);

void http_call_start(struct exchange *exchange, uint64_t seq);
/* Stops the call, if it is open, and writes its outcome. `error` is a receipt's word, or NULL. */
void http_call_close(struct exchange *exchange, const char *error);

/* Each of these two finishes the exchange. `status` is from `judge`. */
void answer_refusal(struct exchange *exchange, int status);
void answer_error(struct exchange *exchange, enum http_status status, const char *code,
                  const char *text);

void answer_continue(struct exchange *exchange);
void answer_head(struct exchange *exchange, unsigned status, struct span headers);
/* Empty `bytes` end the body. */
void answer_body(struct exchange *exchange, struct span bytes);
