/*
 * The stream of --events: numbered lines of JSON, in the order in which they were added. What the
 * reader has not taken yet waits here, and while too much does, no connection is served.
 */
#pragma once

#include "attest/witness.h"
#include "broker/stream.h"

#define FEED_VERSION 1
/* The agent's bytes in one chunk: 8192 characters of base64. */
#define FEED_MAX_CHUNK (6 * KIB)

struct broker;

struct feed {
    struct stream stream;
    struct buffer backlog;
    uint64_t count;        /* of the events so far */
    int failure;           /* errno; nothing is written after one */
    struct broker *broker; /* the one that is being held back, between attach and detach */
};

/* Makes no system call. `fd` is the operator's, as in stream.h. */
void feed_open(struct feed *feed, int fd);
void feed_release(struct feed *feed);

void feed_attach(struct feed *feed, struct broker *broker);
void feed_detach(struct feed *feed);

/* Each writes what the reader will take now, and never waits. `members` is an object. */
void feed_add(struct feed *feed, const char *event, const cJSON *members);
void feed_add_output(struct feed *feed, const char *stream, struct span bytes);
void feed_add_decision(struct feed *feed, const struct decision_receipt *receipt, uint64_t seq);

/* `feed` may be NULL. */
bool feed_is_full(const struct feed *feed);

/*
 * For a feed that is not attached: waits until the reader has taken everything. From `deadline` on,
 * by clock_monotonic, a reader that takes nothing for some seconds is given up.
 */
#define FEED_NO_DEADLINE UINT64_MAX
MUST_CHECK bool feed_drain(struct feed *feed, uint64_t deadline, struct error *error);
