/* What the page of a run says of its receipts, gathered while they are verified. */
#pragma once

#include "policy/quota.h"
#include "support/json.h"

/* A page stays small enough to open, however long the log. */
#define STORY_MAX_ROWS 2000

struct story_table {
    struct buffer rows; /* HTML */
    uint64_t count;     /* of which the first STORY_MAX_ROWS have one */
};

/* Starts as {0}. */
struct story {
    struct story_table refusals;
    struct story_table timeline;
    uint64_t used[QUOTA_COUNT];
};

void story_release(struct story *story);

/* An audit's `visit`, whose context is a story. */
void story_add(void *context, const cJSON *payload);
