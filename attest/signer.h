/* Finding which trusted key made a signature. */
#pragma once

#include "crypto/key.h"

/*
 * Among `keys`, the one that has this issuer id and signed `message`. Errors are as in finding.h.
 */
MUST_CHECK bool signer_find(const struct key_list *keys, const char *issuer, struct span message,
                            const struct signature *signature, struct public_key *signer,
                            struct error *error);

enum signer_act {
    SIGNER_BEGINS, /* a launch: the key's term must cover it */
    SIGNER_GOES_ON /* a later part of what it began, which only a revocation stops */
};

/* Whether the signer counts at `time`, which is the signer's own word. */
MUST_CHECK bool signer_check_term(const struct key_list *keys, const struct public_key *signer,
                                  uint64_t time, enum signer_act act, struct error *error);
