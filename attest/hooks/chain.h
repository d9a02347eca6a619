/* One hook log, held open at its end. */
#pragma once

#include "attest/position.h"

/* Starts as HOOK_CHAIN_EMPTY. */
struct hook_chain {
    int log;
    int checkpoint;
    struct signing_key key; /* the log's own, which may have been retired since */
    struct partition_id partition;
    struct log_head head;
    uint64_t torn_bytes;   /* what a killed hook left after `head` */
    struct buffer pending; /* lines that `head` counts, and the log does not have yet */
};

#define HOOK_CHAIN_EMPTY ((struct hook_chain){.log = -1, .checkpoint = -1})
#define AUTO_HOOK_CHAIN AUTO(hook_chain_release)
void hook_chain_release(struct hook_chain *chain);

/* With O_CREAT in `flags`, makes the files. Verifiers wait until the chain is released. */
MUST_CHECK bool hook_chain_open(struct hook_chain *chain, const char *folder, int flags,
                                struct error *error);

/*
 * Finds where an open log ends. It fails with ERROR_IO if that cannot be read, and with another
 * kind if it must not be carried on: it is damaged or was cut short, or its key is gone.
 */
MUST_CHECK bool hook_chain_resume(struct hook_chain *chain, const struct signing_key *newest,
                                  struct error *error);

/* Signs one more receipt, of `members` and those that all share. */
MUST_CHECK bool hook_chain_add(struct hook_chain *chain, const char *type, const cJSON *members,
                               struct error *error);

/* Adds an exit receipt, and writes all that is pending and the checkpoint. `reason` may be NULL. */
MUST_CHECK bool hook_chain_commit(struct hook_chain *chain, int exit_code, const char *reason,
                                  struct error *error);

/* An exit receipt's member: the peaks of the tree before it, from which the next hook goes on. */
#define HOOK_CHAIN_PEAKS "peaks"

static inline size_t hook_chain_peak_bytes(const struct merkle *tree)
{
    return (size_t)__builtin_popcountll(tree->size) * sizeof *tree->peaks;
}
