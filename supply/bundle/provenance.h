/*
 * A folder's provenance: an in-toto statement in a DSSE envelope, whose subjects are all the other
 * files there, and whose predicate is SLSA's. A build has one, and so has each bundle in it.
 */
#pragma once

#include "crypto/key.h"

#define PROVENANCE_FILE "provenance.json"
#define PROVENANCE_MANIFEST_FILE "build-manifest.json"
#define PROVENANCE_CHAIN_FILE "receipts.jsonl"

/* Starts as {0}. */
struct provenance {
    struct digest identity;
    const char *container; /* the name that its file had, with no folder */
    bool is_thin;
    const cJSON *head;     /* of the chain of custody */
    const cJSON *archives; /* [{target, path}] */
    const cJSON *contents; /* what each of those holds: see bundle_new_contents */

    /* After provenance_read. */
    cJSON *statement;      /* holds all of the above */
    const cJSON *subjects; /* [{name, digest: {sha256}}] */
    struct public_key signer;
};

#define AUTO_PROVENANCE AUTO(provenance_release)
void provenance_release(struct provenance *provenance);

/*
 * Signs for `files`, a census of all that is in the folder, in two ways: as the provenance, and as
 * checksums that sha256sum and openssl can check. Adds the files that it writes to `files`.
 */
MUST_CHECK bool provenance_write(const struct provenance *provenance, const char *folder,
                                 cJSON *files, const struct signing_key *key, struct error *error);

/* Reads the file `name` in `folder`, which one of `keys` must have signed. */
MUST_CHECK bool provenance_read(struct provenance *provenance, const char *folder, const char *name,
                                const struct key_list *keys, struct error *error);
