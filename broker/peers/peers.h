/*
 * Messages and delegation between partitions: CHANNEL_MESSAGES, CHANNEL_CAPABILITIES, and what
 * supervisors ask of each other through their control sockets.
 */
#pragma once

#include "broker/connection.h"
#include "broker/services.h"

struct control_request;
struct operation;

MUST_CHECK bool peers_plan(struct services *services, struct error *error);
void peers_start(struct broker *broker);
void peers_stop(struct broker *broker);
void peers_release(struct peers **peers);

/* Serves another supervisor's request, and refuses whatever is not one. */
void peers_serve(struct broker *broker, struct control_request *request);

/* Adds to `array`, as text, each capability that other partitions have ever handed to this one. */
void peers_add_held(const struct broker *broker, cJSON *array);

/* The operator's requests: the live capabilities, and an end to the one named `capability`. */
void peers_answer_list(struct broker *broker, struct control_request *request);
void peers_answer_revoke(struct broker *broker, struct control_request *request);

/* Whether a live folder from another partition overlaps this guest path. */
bool peers_hold_place(const struct broker *broker, const char *path);

/*
 * Records a capability that the operator has just granted, with what `details` adds, then tells the
 * guest of it and sees to its expiry. False if the log has failed. `details` gets its terms.
 */
MUST_CHECK bool peers_announce_grant(struct broker *broker, const struct capability *grant,
                                     cJSON *details);

/* Ends all that is held from others, whose issuers have a copy of the old policy. How many? */
size_t peers_end_held(struct broker *broker);

int messages_accept(struct connection *connection, struct span body);
int capabilities_accept(struct connection *connection, struct span body);

/*
 * Completes a request to hand `wanted` over or take it, at the start of a run: see rehearsal.h. Its
 * `capability` is kept in `text`.
 */
struct request;
MUST_CHECK bool peers_foresee_delegation(struct broker *broker, struct span wanted,
                                         struct request *request, struct buffer *text,
                                         struct error *error);

/* From peers_route: the guest's socket is another supervisor's now. */
#define PEERS_PASSED_ON (-3)

/*
 * For a guest's request that names `resource`, where `input` is all that the guest has sent.
 * Returns 0 if this supervisor is to judge it, as it is unless only a capability from another
 * partition covers it. Else PEERS_PASSED_ON, or an errno.
 */
MUST_CHECK int peers_route(struct connection *connection, enum capability_class class,
                           struct span resource, struct span input);

/* Where an operation is decided for a holder's guest, adds to its receipt who that is. */
void peers_name_asker(const struct broker *broker, const struct operation *operation,
                      cJSON *details);

/*
 * Counts a decision against the partition that caused it. True if that is another, whose refusals
 * must not use up the quota that ends this one.
 */
bool peers_bear_decision(const struct broker *broker, const struct operation *operation,
                         bool is_refusal);

/* Records that a holder's guest has broken the protocol, and ends that connection. */
void peers_expel(struct connection *connection, const char *why);
