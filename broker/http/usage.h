/*
 * Counting the tokens of a model's reply as it passes, in constant memory: a JSON document, or a
 * stream of them as server-sent events or lines. OpenAI's and Anthropic's forms are known.
 */
#pragma once

#include "support/buffer.h"

#define USAGE_MAX_KEY 24

/* Starts as {0}. */
struct usage {
    /* Counts are running totals, so each is the highest so far. */
    uint64_t input;
    uint64_t output;
    bool is_final;      /* the server has reported the whole reply's counts */
    uint64_t text_seen; /* an estimate, in tokens, of what the model wrote */

    /* The scanner's place. */
    uint64_t depth;
    bool in_string;
    bool escaped;
    uint64_t string_length;
    char string[USAGE_MAX_KEY]; /* the beginning of the latest string */
    char key[USAGE_MAX_KEY];    /* of the value that is being read, or empty */
    char parent[USAGE_MAX_KEY]; /* the latest key at the top level */
    uint64_t report_depth;      /* where the `usage` object that is being gathered began, or 0 */
    struct buffer report;
};

void usage_scan(struct usage *usage, struct span bytes);
void usage_release(struct usage *usage);

struct tokens {
    uint64_t input;
    uint64_t output;
    bool estimated;
};

/*
 * What to charge for a request of `request_size` bytes, which let the model write `output_limit`
 * tokens (0 if it did not say). Without a final report, it is an estimate.
 */
struct tokens usage_total(const struct usage *usage, size_t request_size, uint64_t output_limit,
                          bool reply_is_whole);
