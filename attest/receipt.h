/* One receipt as a line: the canonical signed envelope of draft-farley-acta-signed-receipts. */
#pragma once

#include "crypto/key.h"

/* Without its newline. A line fits a transparency log's 16-bit entry length. */
#define RECEIPT_MAX_LINE (64 * KIB - 1)

#define RECEIPT_LAUNCH "rvm:launch"
#define RECEIPT_DECISION "rvm:decision"
#define RECEIPT_OUTCOME "rvm:outcome"
#define RECEIPT_LIFECYCLE "rvm:lifecycle"
#define RECEIPT_EXIT "rvm:exit"

/* The launch receipt's `log_version`. */
#define RECEIPT_LOG_VERSION 1
/* That of a hook log, which goes on after an exit receipt: see hooks/log.h. */
#define RECEIPT_HOOK_LOG_VERSION 2

/* Adds what every receipt has, dated now. `previous` is the line before, and unread for seq 0. */
void receipt_stamp(cJSON *payload, const char *type, const char *issuer, uint64_t seq,
                   const struct digest *previous);

/* Appends the line, without a newline. `issuer` is the key's issuer id. */
void receipt_put(struct buffer *out, const cJSON *payload, const struct signing_key *key,
                 const char *issuer);

/* The payload of any line that has one, unchecked. The caller releases it. */
cJSON *receipt_peek(struct span line, struct error *error);

/*
 * The payload of a line that is byte for byte what receipt_put writes under one of `keys`, which
 * `signer` receives. Errors are as in finding.h.
 */
cJSON *receipt_verify(struct span line, const struct key_list *keys, struct public_key *signer,
                      struct error *error);

/* Of an action or a launch. */
static inline bool receipt_is_refusal(const cJSON *payload)
{
    return json_get(payload, "decision") && !json_string_is(payload, "decision", "allow");
}
