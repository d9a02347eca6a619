/*
 * One request of guest/abi/peers.h while it is being answered.
 *
 * A handler takes all of its fields, checks them, then acts. It returns 0, an errno with the
 * errand's `error` filled in, or one of the two below. While it waits, its frame stays in the
 * connection's input, and it is called again with the same fields: `stage` says how far it has
 * come.
 */
#pragma once

#include "broker/peers/state.h"

#define ERRAND_WAITING JUDGE_HELD
#define ERRAND_MALFORMED (-2) /* ends the partition */

enum errand_stage {
    ERRAND_NEW,
    ERRAND_LISTENING, /* for a message */
    ERRAND_GREETED,   /* the petition has the answer to errand_greet */
    ERRAND_ASKED,     /* or to errand_ask */
};

struct errand {
    struct peers *peers;
    struct connection *connection;
    bool is_for_messages;

    enum errand_stage stage;
    struct reader fields;
    struct error error;
    struct petition petition;
    struct party peer;
    uint64_t seq; /* of an allow whose outcome is still to be recorded, or 0 */
    struct capability_id id;
    uint64_t deadline;
    struct timer timer;
};

/* The next field. A missing NUL, or too long a field, fails the reader. */
struct span errand_field(struct errand *errand);

void errand_put_output(struct errand *errand, struct span bytes);

/* As `return errand_fail(errand, ENOENT, "...");`. */
int errand_fail(struct errand *errand, int code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Finds out who has the name, if this partition holds a grant for it. 0 when that is done. */
MUST_CHECK int errand_greet(struct errand *errand, struct span name);

/*
 * Decides `request`, after completing it and `details` from the greeting. 0 only if it is allowed
 * and the peer is there to be asked.
 */
MUST_CHECK int errand_judge(struct errand *errand, const char *name, struct request *request,
                            cJSON *details, const cJSON *particulars);

/* Puts a request to the partition with that id, and waits. */
MUST_CHECK int errand_ask(struct errand *errand, const char *partition,
                          const struct packet *request);

/* The status of that request, which is recorded as the outcome if there was a decision. */
MUST_CHECK int errand_conclude(struct errand *errand);

/* Has every errand that waits for a message look again. */
void errands_wake_receivers(struct broker *broker);

int errand_send(struct errand *errand);     /* messages.c */
int errand_receive(struct errand *errand);  /* messages.c */
int errand_delegate(struct errand *errand); /* delegate.c */
int errand_revoke(struct errand *errand);   /* revoke.c */
int errand_list(struct errand *errand);     /* list.c */
