/*
 * One of the guest's connections: its buffers, its back-pressure and its share of the loop.
 * Messages are served one at a time, and none while a full reply is waiting for the guest to read.
 */
#pragma once

#include "broker/hold.h"
#include "support/buffer.h"
#include "support/loop.h"

/* The longest frame or 9P message. */
#define CONNECTION_MAX_MESSAGE (132 * KIB)

struct broker;
struct capability;
struct connection;

/* What a connection is used for. All but `serve` may be NULL. */
struct service {
    size_t input_limit; /* how much is read ahead; at least the longest message */
    /* Serves the first message, and returns its size: 0 while it is not whole, or not finished. */
    size_t (*serve)(struct connection *connection, struct span input);
    /* All output has been sent, and more may be added. */
    void (*drained)(struct connection *connection);
    /* An operation that was held may be put again: see JUDGE_HELD. */
    void (*resume)(struct connection *connection);
    void (*close)(struct connection *connection);
};

struct connection {
    struct broker *broker;
    struct connection *next;
    struct watch watch;
    const struct service *service;
    void *state; /* the service's */
    /* For another partition's guest: the one capability that it was handed. Else NULL. */
    const struct capability *delegated;
    const struct capability *opened_under;  /* if any: it is closed when that one ends */
    const struct capability *address_grant; /* the same, for the private address that it dialled */
    struct buffer input;
    struct buffer output; /* what is put here is sent; see connection_output */
    struct hold hold;
    bool input_ended;
    bool output_refused; /* the guest has stopped listening, though it may have more to say */

    /* For the service to set. */
    bool unfinished; /* call me again in the next turn, without waiting for the guest */
    bool paused;     /* serve nothing until this is cleared and connection_wake is called */
    bool one_way;    /* the end of the guest's input does not end the connection */
    bool closing;    /* close once the output is sent */
};

/* Takes the socket, even when it fails. */
MUST_CHECK bool connection_open(struct broker *broker, int socket, const struct service *service,
                                struct error *error);
/* The same for another partition's guest, which has sent `input` already. A failure closes it. */
void connection_open_delegated(struct broker *broker, int socket, const struct service *service,
                               const struct capability *delegated, struct span input);
void connection_close(struct connection *connection);
/* The same during the run, so that the owner hears of it. Not from within the service's calls. */
void connection_drop(struct connection *connection);
void connections_drop_where(struct broker *broker, bool (*test)(const struct connection *));

struct buffer *connection_output(struct connection *connection);

/* Gives the connection a share of the next turn: for a change made outside a service's call. */
void connection_wake(struct connection *connection);
