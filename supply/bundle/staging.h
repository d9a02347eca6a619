/* A build is made in a folder beside its place, and takes that place whole or not at all. */
#pragma once

#include "support/error.h"

/* Starts as {0}. */
struct staging {
    char *draft;  /* removed at the release, or by the next build if this one is killed */
    char *folder; /* in the draft: the one to fill */
    int lock;     /* on the draft, once there is one */
    char *place;
    bool replaces;
};

void staging_release(struct staging *staging);

/*
 * `place` is new or empty, or with `force` an earlier build. No other folder is ever replaced, nor
 * one that holds any of `inputs`, which ends in NULL.
 */
MUST_CHECK bool staging_open(struct staging *staging, const char *place, bool force,
                             const char *const *inputs, struct error *error);

MUST_CHECK bool staging_finish(struct staging *staging, struct error *error);
