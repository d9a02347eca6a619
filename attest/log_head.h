/* How far a log of receipts has come: what it takes to go on with it. */
#pragma once

#include "crypto/merkle.h"
#include "support/json.h"

/* Starts as {0}. */
struct log_head {
    uint64_t bytes;
    struct digest last_line;
    struct merkle tree;
    struct digest_text policy_digest; /* the last receipt's; empty for null */
};

/* Moves `head` past one more receipt. */
void log_head_advance(struct log_head *head, struct span line, const cJSON *payload);
