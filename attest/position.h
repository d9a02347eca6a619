/* A place in a run's log. A later run names it to say what it carries on from. */
#pragma once

#include "attest/witness.h"

struct log_position {
    struct partition_id partition; /* empty for no place at all */
    uint64_t seq;
    struct digest receipt; /* of that line, as the next one's previousReceiptHash gives it */
};

/* Of the latest receipt. There is one. */
struct log_position witness_position(const struct witness *witness);

/* Adds {partition, seq, receipt}, or null for no place. */
void position_add(cJSON *parent, const char *name, const struct log_position *position);
MUST_CHECK bool position_parse(const cJSON *json, struct log_position *position);
bool position_equal(const struct log_position *a, const struct log_position *b);

/* Exactly what witness_new_partition_id makes. `text` may be NULL. */
MUST_CHECK bool partition_id_parse(const char *text, struct partition_id *id);
