/* Finding which trusted key made a signature. */
#pragma once

#include "crypto/key.h"

/*
 * Among `keys`, the one that has this issuer id and signed `message`. Errors are as in finding.h.
 */
MUST_CHECK bool signer_find(const struct key_list *keys, const char *issuer, struct span message,
                            const struct signature *signature, struct public_key *signer,
                            struct error *error);
