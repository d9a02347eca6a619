/* Holding a running partition still, and saving it: the host's side of guest/abi/freeze.h. */
#pragma once

#include "partition/snapshot.h"
#include "support/loop.h"

struct partition;
struct vmm_event;

/* Embedded in its owner. */
struct freeze_request {
    /* Called once, from the loop or at once. Exactly one of the two is NULL. */
    void (*done)(struct freeze_request *request, const struct snapshot *snapshot,
                 const struct error *error);
    struct freeze_request *next;
};

enum freeze_phase {
    FREEZE_RUNNING,
    FREEZE_QUIESCING,
    FREEZE_FROZEN,
    FREEZE_SAVING,
};

/* Starts as {0}. */
struct freeze {
    enum freeze_phase phase;
    void (*frozen)(struct partition *partition);
    struct timer deadline;
    bool quiesced;
    struct error obstacle; /* why not */
    int file;              /* what the VMM writes to, while FREEZE_SAVING */
    struct freeze_request *requests;
    struct snapshot snapshot;
};

/*
 * While FREEZE_RUNNING. Asks the guest to quiesce, pauses the machine when it has or when its few
 * seconds are up, and then calls `frozen` from the loop, unless freeze_end or the run's end comes
 * first.
 */
void freeze_begin(struct partition *partition, void (*frozen)(struct partition *partition));

/* In any phase. The agent goes on, the snapshot is dropped, and requests that wait for it fail. */
void freeze_end(struct partition *partition);

/*
 * Gives a frozen partition's snapshot, whose machine is saved once and lasts until freeze_end. It
 * fails in any other state, and for a guest that did not quiesce.
 */
void freeze_save(struct partition *partition, struct freeze_request *request);

/* For supervise.c: what the guest and the VMM answer. */
void freeze_hear_guest(struct partition *partition, int status);
void freeze_hear_vmm(struct partition *partition, const struct vmm_event *event);
void freeze_release(struct partition *partition);
