/*
 * A snapshot on the disk: a signed vault whose sections are the record and the machine, and the
 * ledger's entry for it. docs/reference/checkpoints.md gives the header.
 */
#pragma once

#include "attest/position.h"
#include "partition/snapshot.h"
#include "policy/ledger.h"

#define SNAPSHOT_FILE_MAGIC "rvmsnaps"

/*
 * Enters it in the ledger, then makes `path` the whole file, synced, or leaves `path` as it was.
 * `log` is the receipt that witnesses it.
 */
MUST_CHECK bool snapshot_file_write(const char *path, const struct snapshot *snapshot,
                                    const struct log_position *log, const struct signing_key *key,
                                    struct error *error);

/* Checks every byte, the signature and the signer's standing, then opens the snapshot. */
MUST_CHECK bool snapshot_file_read(const char *path, struct snapshot *snapshot,
                                   struct log_position *log, struct error *error);

/* What the ledger knows of a snapshot. */
struct snapshot_standing {
    uint64_t restores;
    struct log_position head; /* the last snapshot of the same partition */
    bool is_superseded;       /* that is a later snapshot */
};

/* Locks its entry in the ledger, which must be there. */
MUST_CHECK bool snapshot_entry_open(struct ledger_entry *entry, const struct snapshot *snapshot,
                                    const struct log_position *log,
                                    struct snapshot_standing *standing, struct error *error);

/* Counts one more, and releases the entry. */
MUST_CHECK bool snapshot_entry_count(struct ledger_entry *entry, struct error *error);
