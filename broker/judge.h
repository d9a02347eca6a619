/*
 * The one way from a service to the gate and the witness log. Each call that returns a status
 * gives 0 once the receipt is written (and synced, if the action is irrevocable) and the quota is
 * consumed, so that the caller may act, or else the errno for the guest, or JUDGE_HELD.
 */
#pragma once

#include "broker/operation.h"
#include "broker/state.h"
#include "policy/gate.h"

/*
 * The operation waits for an approval, and its asker is paused. When the wait is over the asker's
 * `resume` is called and its input is served again: then put the same operation again.
 */
#define JUDGE_HELD (-1)

/* The capability that this connection presents for `request`; it may be NULL, or not cover it. */
const struct capability *judge_choose(const struct connection *asker,
                                      const struct request *request);

/* `seq` receives the receipt's number. */
MUST_CHECK int judge(struct broker *broker, const struct operation *operation, uint64_t *seq);

/* The two halves of it, for an operation that is decided in many parts. Asking changes nothing. */
struct decision judge_ask(const struct broker *broker, const struct operation *operation);
MUST_CHECK int judge_settle(struct broker *broker, const struct operation *operation,
                            const struct decision *decision, uint64_t *seq);

/*
 * For a request that no gate allows, as one with no live capability: records which check it fails.
 */
int judge_refuse(struct broker *broker, const char *name, const struct request *request);

/* Makes this the latest refusal. Only for one that the calls above have not settled. */
void judge_note_refusal(struct broker *broker, enum reason reason, struct approval_code code);

/*
 * What the agent is told of the latest refusal: a line of text, or the members `decision`, `check`,
 * `reason` and, if an approval would let it through, `approval_code`.
 */
void judge_put_refusal(const struct broker *broker, struct buffer *out);
void judge_add_refusal(const struct broker *broker, cJSON *object);

/*
 * Consumes `size` of net-bytes, if `decision`, from gate_decide_bytes, has room for all of it. Only
 * a refusal leaves a receipt.
 */
MUST_CHECK int judge_transfer(struct broker *broker, const struct operation *operation,
                              struct decision decision, size_t size);

/* Counts what is known only after it was used, such as tokens. This may end the partition. */
void judge_charge(struct broker *broker, enum quota quota, uint64_t amount);

/* Records what came of the allowed operation `seq`. */
void judge_outcome(struct broker *broker, uint64_t seq, const cJSON *details);

/* Records a change that no gate decides. False if the log has failed, which ends the partition. */
bool judge_lifecycle(struct broker *broker, const char *event, const cJSON *details);

/* The allowed operation `seq` failed with errno: records that, and returns it. */
int judge_failure(struct broker *broker, uint64_t seq);
