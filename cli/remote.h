/* Asking a live partition's supervisor, for every verb that takes an ID. */
#pragma once

#include "broker/peers/petition.h"

/* A `patience` for requests whose work has no bound. */
#define REMOTE_FOREVER UINT64_MAX

struct reply {
    struct packet packet;
    int socket; /* still open and non-blocking, for a supervisor that has more to say */
};

#define REPLY_EMPTY ((struct reply){.socket = -1})
#define AUTO_REPLY AUTO(reply_release)
void reply_release(struct reply *reply);

/*
 * Finds the partition that `who` stands for (its id, its name, or a prefix of just one id), sends
 * it `request`, and waits up to `patience` nanoseconds for the answer: PETITION_TIMEOUT, as a rule.
 * A refusal is an error with the supervisor's words, and its errno as the system_code: EBUSY for a
 * request that is illegal in the partition's state, and ESRCH if it is not running.
 */
MUST_CHECK bool remote_ask(const char *who, const struct packet *request, uint64_t patience,
                           struct reply *reply, struct error *error);
