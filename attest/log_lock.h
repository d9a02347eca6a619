/*
 * The locks on a run's receipts.jsonl. The kernel drops them when their holder dies, so they tell a
 * log that is still being written from one that was left behind. They mean nothing on a copy.
 */
#pragma once

#include "support/error.h"

enum log_lock {
    LOG_LOCK_RUN,      /* the supervisor's, for as long as it has the log open */
    LOG_LOCK_RECOVERY, /* held by whoever closes the log after that supervisor's death */
    LOG_LOCK_APPEND    /* a hook's, while the log and its checkpoint may disagree */
};

/* Waits for it. `log` is open for writing, and closing it frees the lock. False sets errno. */
bool log_lock_take(int log, enum log_lock lock);
void log_lock_drop(int log, enum log_lock lock);
/* The same for a reader, who keeps out only writers. */
void log_lock_share(int log, enum log_lock lock);

/* True if a live supervisor has the log of this evidence folder. It takes no lock. */
bool log_is_running(const char *folder);
