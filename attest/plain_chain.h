/*
 * Another issuer's chain of receipts in the same envelope. It has no count, first or last receipt
 * that a reader could insist on, so a chain that was cut at either end looks whole.
 */
#pragma once

#include "crypto/key.h"

/* True if `path`, a file or a folder's receipts.jsonl, begins with a receipt of no type of ours. */
bool plain_chain_is_at(const char *path);

/*
 * Checks each signature, under any of the keys, and each link. `sound` counts the receipts that
 * pass. Errors are as in finding.h, and name the line.
 */
MUST_CHECK bool plain_chain_check(const char *path, const struct key_list *keys, uint64_t *sound,
                                  struct error *error);
