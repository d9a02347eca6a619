/* CHANNEL_SESSION: the launch goes in; the agent's output and its exit come out. */
#pragma once

#include "broker/broker.h"
#include "broker/connection.h"
#include "broker/stream.h"

/* How many different missing calls, and how many out-of-memory kills, the owner hears of. */
#define SESSION_MAX_NOTICES 64
#define SESSION_MAX_ERRNO 4095

struct output {
    struct stream stream;
    struct session *session;
    enum frame_type type;
    bool closed;
    struct buffer captured;
};

struct session {
    struct connection *connection; /* NULL before the guest asks */
    struct buffer waiting;         /* the frames to send when it does */
    struct output output;
    struct output errors;
    size_t capture_limit;
    output_store *store_output;
    size_t written; /* of the frame that is being served */
    uint32_t missing_calls[SESSION_MAX_NOTICES];
    size_t missing_call_count;
    size_t kill_count;
};

MUST_CHECK bool session_open(struct session *session, const struct broker_options *options,
                             struct error *error);
void session_close(struct session *session, struct loop *loop);

int session_accept(struct connection *connection, struct span body);

/* False for a FRAME_EXIT that no guest may send. */
MUST_CHECK bool session_parse_exit(struct span body, struct frame_exit *exit);

/* Sends a frame, as frame_put makes it or with one number, as soon as there is a connection. */
void session_send_frame(struct session *session, enum frame_type type, struct span head,
                        struct span tail);
void session_send(struct session *session, enum frame_type type, uint32_t value);
