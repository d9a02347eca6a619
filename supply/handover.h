/*
 * Adding to a container's chain of custody (attest/custody.h), safely beside other commands.
 *
 * Most steps call handover_record. One that signs the new head into what it makes calls
 * handover_open and handover_add, does its work, and calls handover_commit once that has succeeded.
 */
#pragma once

#include "attest/custody.h"

struct handover_step {
    const char *name;     /* the verb */
    bool failed;          /* it ran to its end, and found against the container */
    const cJSON *details; /* an object of a few KiB at most, with no fraction in it; or NULL */

    const struct public_key *publisher; /* the container's signer, or NULL if it has none */
    /* NULL: the project's key if that is the publisher's, else this host's. */
    const struct signing_key *key;
    const char *project; /* its file, or NULL for this folder's */
};

/* Starts as {0}. While it is open, others who would add to that chain wait. */
struct handover {
    struct custody chain;
    struct digest artifact;
    char *file; /* beside the container, or in the state folder if that place is read-only */
    int lock;
};

#define AUTO_HANDOVER AUTO(handover_release)
void handover_release(struct handover *handover);

/*
 * Locks and checks the chain of the container at `path`, which may be empty. One that is broken, or
 * is another container's, is an error of kind ERROR_VERIFICATION.
 */
MUST_CHECK bool handover_open(struct handover *handover, const char *path,
                              const struct digest *artifact, struct error *error);

/*
 * The same for a container that has just taken that path, and comes with the chain `given`, which
 * may be empty. What is there stays if it goes on from `given`, and else moves to the state folder.
 * With no `path`, the chain is the one in the state folder.
 */
MUST_CHECK bool handover_adopt(struct handover *handover, const char *path,
                               const struct digest *artifact, struct span given,
                               struct error *error);

/* Signs a link onto `handover->chain`, in memory. */
MUST_CHECK bool handover_add(struct handover *handover, const struct handover_step *step,
                             struct error *error);

MUST_CHECK bool handover_commit(struct handover *handover, struct error *error);

/* Opens, adds and commits. */
MUST_CHECK bool handover_record(const char *path, const struct digest *artifact,
                                const struct handover_step *step, struct error *error);

/* Whether the project in `file`, or else this folder's, has the key `publisher`; `key` gets it. */
bool handover_find_key(const char *file, const struct public_key *publisher,
                       struct signing_key *key);
