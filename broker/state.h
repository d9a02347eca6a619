/* What the broker's own files share. */
#pragma once

#include "broker/input.h"
#include "broker/services.h"
#include "broker/session.h"
#include "policy/reason.h"

struct files;

struct broker {
    struct loop *loop;
    struct gate *gate;
    struct witness *witness;
    struct feed *feed; /* or NULL */
    struct broker_events events;
    void *owner;

    struct connection *connections;
    size_t connection_count;    /* of this guest's */
    size_t delegated_count;     /* of other partitions' guests' */
    struct connection *serving; /* whose turn it is, or NULL */
    struct buffer spare_input;
    struct buffer spare_output;
    uint32_t kinds_seen; /* a bit for each channel_kind */

    struct session session;
    struct input input;
    uint64_t quiesce_round;  /* the last that was asked for */
    uint64_t quiesced_round; /* the last that was answered */
    struct exec *execs;
    size_t exec_count;
    uint32_t last_exec;
    struct files *files; /* NULL unless a folder is granted */
    struct services *services;

    uint64_t refusals;
    enum reason last_refusal;
    struct approval_code last_code; /* empty unless an approval would have let that through */
    struct approvals approvals;
    uint64_t evidence_charged;
    bool ended;
    bool failed;
    struct error failure; /* the first */
};

/*
 * Each ends the serving and tells the owner, unless it has ended already. Nothing is freed, so the
 * caller goes on to return as usual.
 */
void broker_stop(struct broker *broker, const struct broker_end *end);
void broker_fail(struct broker *broker, const struct error *error);
/* If it is another partition's guest that is being served, this ends only its connection. */
void broker_violation(struct broker *broker, const char *format, ...) PRINTF_LIKE(2, 3);
