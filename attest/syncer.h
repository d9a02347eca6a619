/* Gets a log, and the files that belong with it, onto the disk without making its writer wait. */
#pragma once

#include "support/error.h"

struct syncer;

/* `log` is borrowed until the release. */
struct syncer *syncer_new(int log);

/* Syncs what is pending first, as well as it can. */
void syncer_release(struct syncer **address);

/* Takes a finished file or a folder, to be synced once, with the next group, and then closed. */
void syncer_adopt(struct syncer *syncer, int fd);

/* Says that the log has grown. A thread of the syncer's own will sync it within 50 ms. */
void syncer_schedule(struct syncer *syncer);

/* Returns once all that was written or adopted is synced. `grown` stands for a syncer_schedule. */
void syncer_wait(struct syncer *syncer, bool grown);

/*
 * The errno of the first sync that failed, or 0. The data may be gone, so nothing is tried again.
 */
int syncer_failure(struct syncer *syncer);
