/* What the files of this service share. */
#pragma once

#include "broker/judge.h"
#include "broker/peers/control.h"
#include "broker/peers/peers.h"
#include "broker/peers/petition.h"
#include "broker/peers/terms.h"

/*
 * Refusals that another partition causes here are not of this one's `refusals` quota, or it could
 * be ended from outside. They spend an allowance instead, past which the other is shut out.
 */
#define ALLOWANCE_REFUSALS 1000
#define ALLOWANCE_PERIOD (3600 * SECOND)

struct allowance {
    unsigned used;
    uint64_t period_end;
};

void allowance_spend(struct allowance *allowance);
bool allowance_is_spent(const struct allowance *allowance);

/* A request to the control socket that waits for another supervisor's answer. */
struct referral {
    struct referral *next;
    struct peers *peers;
    struct petition petition;
    int caller;
    /* Answers the caller, once the petition has succeeded. */
    void (*finish)(struct referral *referral);
    cJSON *request;
    uint64_t seq; /* of the decision that allowed it, or 0 if it needs none */
};

struct peers {
    struct broker *broker; /* NULL until it starts */
    struct party self;     /* its id stands for its name, if it has none */
    struct referral *referrals;
    struct share *shares;        /* newest first */
    struct inbox_message *inbox; /* oldest first */
    /* For the partition that each grant names, and last for all others together. */
    struct allowance senders[GRANT_MAX_TOTAL + 1];
    struct timer expiry; /* of the grant that ends soonest */
};

/* Takes the request's socket and head, and puts `question` to the partition with that id. */
void referral_start(struct peers *peers, struct control_request *request, const char *partition,
                    const struct packet *question, void (*finish)(struct referral *), uint64_t seq);

/* Tells the caller of a failure, and records it as the outcome of the decision. */
void referral_fail(struct referral *referral, int status, const char *why);

/*
 * Running out of `evidence-bytes` ends the run, so other partitions cause receipts only in its
 * first half. The check tells `caller` why not, with no receipt: the caller's own log has one.
 */
bool peers_have_evidence_room(const struct peers *peers);
MUST_CHECK bool peers_check_evidence_room(const struct peers *peers, int caller);

/* A head for a request that this partition makes of another. */
cJSON *peers_new_request(const struct peers *peers, const char *type);

/*
 * Other supervisors' requests: see the table in peers.c. `from` is the partition that asks.
 * Each answers on the request's socket, or takes it.
 */
typedef void control_service(struct peers *peers, const struct party *from,
                             struct control_request *request);
control_service answer_greeting, answer_message; /* inbox.c */
control_service answer_offer;                    /* holding.c */
control_service answer_claim;                    /* lending.c */
control_service answer_withdraw;                 /* revoke.c */
