/*
 * The ledger: what this host must remember so that nothing spent or superseded comes back. It is
 * the folder `ledger` in rvm's state:
 *
 *   state/IDENTITY/NAME   the last commit of an agent's persistent state
 *   snapshots/DIGEST      where in its log a snapshot was taken, and how often it has been restored
 *   heads/ID              a partition's last checkpoint
 *   lineages/ID           the quota that a partition and all its descendants have used: lineage.h
 *
 * This header is for all but the last, whose entries are JSON objects.
 */
#pragma once

#include "support/json.h"

#define LEDGER_FOLDER "ledger"
#define LEDGER_VERSION 1

enum ledger_access {
    LEDGER_LOOK, /* takes no lock, and makes nothing */
    LEDGER_WAIT, /* waits for the entry's lock */
    LEDGER_TRY,  /* if another process has the lock, the error's code is EWOULDBLOCK */
};

/* Starts as {0}. */
struct ledger_entry {
    char *path;
    int lock;     /* ends with the process, however that ends */
    cJSON *value; /* NULL if there is no such entry */
};

#define AUTO_LEDGER_ENTRY AUTO(ledger_release)
void ledger_release(struct ledger_entry *entry);

/* `name` is a path beneath the ledger's folder. */
MUST_CHECK bool ledger_open(struct ledger_entry *entry, const char *name, enum ledger_access access,
                            struct error *error);

/* Replaces a locked entry with a copy of `value`, wholly or not at all, and waits for the disk. */
MUST_CHECK bool ledger_write(struct ledger_entry *entry, const cJSON *value, struct error *error);

/* The error for an entry that lacks what its kind must have. Always false. */
bool ledger_damaged(const struct ledger_entry *entry, struct error *error);
