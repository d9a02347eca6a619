/* Keeping a connection waiting, under --approval-wait, until its request is approved. */
#pragma once

#include "policy/approval.h"
#include "support/loop.h"

struct connection;
struct operation;

/* Starts as {0}. */
struct hold {
    struct timer timer;
    struct approval_code code;
    uint64_t deadline; /* 0 if it waits for nothing */
    bool asleep;       /* the connection is paused, until the timer wakes it */
};

enum hold_step {
    HOLD_NOT_WANTED,
    HOLD_BEGINS,
    HOLD_GOES_ON,
    HOLD_RAN_OUT,
};

/* For an operation that lacks the approval `code`: pauses its asker, if it is to wait (on). */
enum hold_step hold_operation(const struct operation *operation, const struct approval_code *code);

void hold_end(struct connection *connection);
