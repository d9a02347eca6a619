/* What arrives from other partitions: the decision to let it in, and the messages that wait. */
#pragma once

#include "broker/peers/state.h"

/* Unread, from each sender, so that one cannot crowd out another. */
#define INBOX_MAX_MESSAGES 64
#define INBOX_MAX_BYTES MIB

struct inbox_message {
    struct inbox_message *next;
    struct party from;
    const struct capability *capability; /* under which it came in */
    uint64_t seq;                        /* of that decision */
    struct buffer bytes;
};

struct arrival {
    const char *operation;
    const struct party *from;
    struct span capability; /* if one is offered */
    enum reason excluded;
    cJSON *details; /* gains the `peer` */
    const cJSON *particulars;
};

/* Decides message.receive. False once `caller` has been told of a refusal. */
MUST_CHECK bool inbox_admit(struct peers *peers, const struct arrival *arrival, int caller,
                            uint64_t *seq);

/* Tells `caller` of a success, and which receipt here has the decision. */
void inbox_acknowledge(int caller, uint64_t seq);

/* The oldest message that the guest may still have, or NULL; then the end of it, once it has. */
const struct inbox_message *inbox_first(struct peers *peers);
void inbox_take_first(struct peers *peers);

void inbox_stop(struct peers *peers);

/* What binds an approval to a message. */
cJSON *inbox_particulars(struct span message);
