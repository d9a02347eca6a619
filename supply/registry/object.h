/*
 * A registry's signed documents, by rvforge's rule: the id is the SHA-256 of the canonical JSON
 * less `signatures` and the id's own member, and a signature is over that id as text.
 */
#pragma once

#include "attest/checkpoint.h"

#define OBJECT_VERSION 1

/* False unless it is an object whose numbers are all integers. */
MUST_CHECK bool object_id(const cJSON *object, struct digest *id);

/* Adds `signatures`, and returns the id. */
struct digest object_sign(cJSON *object, const struct signing_key *key);

MUST_CHECK bool object_is_signed_by(const cJSON *object, const struct digest *id,
                                    const struct public_key *key);

/* That its `schemaVersion` is one that we know. */
MUST_CHECK bool object_check_version(const cJSON *object, struct error *error);

/* Members in their usual spellings: "sha256:HEX", and a key in base64. */
MUST_CHECK bool object_get_digest(const cJSON *object, const char *name, struct digest *digest);
MUST_CHECK bool object_get_key(const cJSON *object, struct public_key *key);
void object_add_key(cJSON *object, const struct public_key *key);

/* A log's head, as {treeSize, rootHash}. The caller releases it. */
cJSON *head_to_json(const struct checkpoint *head);
MUST_CHECK bool head_from_json(const cJSON *json, struct checkpoint *head);
