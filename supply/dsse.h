/* A JSON document under one Ed25519 signature, in a DSSE envelope. */
#pragma once

#include "crypto/key.h"

/* Appends the envelope and a newline. The document's numbers are all integers. */
void dsse_put(struct buffer *out, const char *type, const cJSON *document,
              const struct signing_key *key);

/* The document of any envelope of this type, unchecked. The caller releases it. */
cJSON *dsse_peek(struct span text, const char *type, struct error *error);

/*
 * The same, if `text` is byte for byte what dsse_put writes under one of `keys`, which `signer`
 * receives. Errors are of kind ERROR_VERIFICATION.
 */
cJSON *dsse_verify(struct span text, const char *type, const struct key_list *keys,
                   struct public_key *signer, struct error *error);
