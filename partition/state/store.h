/*
 * An agent's persistent state as it lies on the disk: state/IDENTITY/NAME.state in rvm's state
 * folder, and the ledger's entry that says which such file is the last.
 *
 * A commit writes NAME.next, then its receipt, then the ledger, and syncs each before the next. The
 * ledger's write is the moment of the commit. Renaming NAME.next comes last, and may be left to the
 * next writer.
 */
#pragma once

#include "attest/history.h"
#include "policy/ledger.h"

#define STATE_FOLDER "state"

/* Starts as {0}. */
struct state_store {
    struct digest agent;
    char *name;
    char *path;
    char *next_path;
    struct ledger_entry entry;

    struct state_commit last; /* of generation 0 if there is none */
    bool is_moved;            /* to `successor` */
    struct digest successor;
    bool is_damaged;  /* the entry is, so the state can only be removed or replaced */
    bool is_in_doubt; /* a commit failed after its receipt, so `last` may be wrong */
};

#define AUTO_STATE_STORE AUTO(state_store_release)
void state_store_release(struct state_store *store);

/* Reads the ledger's entry. A writer has its lock until the release, or is refused at once. */
MUST_CHECK bool state_store_open(struct state_store *store, const struct digest *agent,
                                 const char *name, bool writes, struct error *error);

/* Whether there is anything to lose, readable or not. */
bool state_store_exists(const struct state_store *store);

/*
 * Appends the last commit's archive, or nothing if there is none. Refuses a file that is altered,
 * older or another's, and state that was moved. For a reader, `last` may become a later commit.
 */
MUST_CHECK bool state_store_read(struct state_store *store, struct buffer *archive,
                                 struct error *error);

struct state_change {
    struct span archive;
    const char *cause;  /* a stable code, for the receipt */
    const cJSON *agent; /* its name, version and publisher, for `rvm state list` */
    struct witness *witness;
    uint64_t above; /* a generation that it must exceed, besides the last */
};

MUST_CHECK bool state_store_commit(struct state_store *store, const struct state_change *change,
                                   struct error *error);

/* Deletes it, with a receipt. With a `successor`, the agent is refused this state from now on. */
MUST_CHECK bool state_store_end(struct state_store *store, const struct digest *successor,
                                struct witness *witness, struct error *error);
