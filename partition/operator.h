/*
 * What the operator may ask of a live partition, through its control socket. operator.c has the one
 * table of requests, and of the states in which each is legal.
 */
#pragma once

#include "broker/peers/control.h"

#define OPERATOR_MALFORMED "the request is malformed; use the rvm that started it"

struct partition;

/* Bits, so that a request can name several. */
enum partition_state {
    PARTITION_RUNNING = 1 << 0,
    PARTITION_SUSPENDING = 1 << 1, /* on its way there */
    PARTITION_SUSPENDED = 1 << 2,
    PARTITION_STOPPING = 1 << 3, /* the agent has been told to end, and runs out its grace */
};

/* "running", "suspending", "suspended" or "stopping". */
const char *partition_state_name(enum partition_state state);

/*
 * Serves one request, which is legal in the partition's state. It answers on `request->socket` with
 * control_agree, control_answer, control_refuse or packet_send; or it takes that socket and answers
 * later. Descriptors that it does not take out of the packet are closed.
 */
typedef void operator_service(struct partition *partition, struct control_request *request);

/* Records that a request of this type was not carried out. */
void operator_record_refusal(struct partition *partition, const char *type,
                             const struct error *error);

/* The same, and tells the caller why. */
void operator_refuse(struct partition *partition, const struct control_request *request,
                     const struct error *error);

/* Takes the partition's name, if it has one, and listens. Requests wait until the loop turns. */
MUST_CHECK bool operator_open(struct partition *partition, struct error *error);

/* Gives up the name and the socket. It accepts a partition that has neither. */
void operator_close(struct partition *partition);
