/* What the operator does with persistent state between runs. */
#pragma once

#include "partition/state/store.h"
#include "rvf/container.h"

/*
 * [{artifact, name, agent, generation, digest, log, size, committed_at}] for each state that has a
 * commit, {artifact, name, moved_to} for each that was migrated, and {artifact, name, damaged} for
 * each whose entry cannot be read. The caller releases it.
 */
cJSON *upkeep_list(struct error *error);

/* Decrypts the last commit into `folder`, which it makes. */
MUST_CHECK bool upkeep_export(struct state_store *store, const char *folder, struct error *error);

/*
 * These two change state, and so each keeps a log of its own, as a run does. `*evidence` is its
 * folder, or NULL for them to choose one; the caller frees it. The stores are open for writing.
 */
MUST_CHECK bool upkeep_migrate(struct state_store *from, struct state_store *to,
                               const struct container *successor, char **evidence,
                               struct error *error);
MUST_CHECK bool upkeep_remove(struct state_store *store, char **evidence, struct error *error);
