/*
 * A registry's own transparency log: tiles whose entries are releases and revocations.
 *
 * The registry has no key. Each entry holds the head that it was added to, under its publisher's
 * signature, and that publisher signs the new checkpoint. So whoever serves the folder can drop no
 * entry without dropping every later one, and a reader trusts nothing but the publisher.
 */
#pragma once

#include "supply/registry/catalog.h"

#define LOG_FOLDER "tlog"

MUST_CHECK bool log_read(struct catalog *catalog, struct error *error);

/*
 * These sign an entry and add it to the log in the catalog's folder, and to the catalog. The caller
 * keeps other writers out. Of `release`, the id, index and key are not read.
 */
MUST_CHECK bool log_add_release(struct catalog *catalog, const struct release *release,
                                const struct release *predecessor, const struct signing_key *key,
                                struct error *error);
MUST_CHECK bool log_add_revocation(struct catalog *catalog, const struct release *release,
                                   const char *reason, const struct signing_key *key,
                                   struct error *error);
