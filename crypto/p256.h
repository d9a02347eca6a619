/* ECDSA on NIST P-256, which a TPM has where it lacks Ed25519. Only checked here, never made. */
#pragma once

#include "crypto/digest.h"
#include "support/json.h"

#define P256_SIZE 32

struct p256_key {
    uint8_t x[P256_SIZE];
    uint8_t y[P256_SIZE];
};

MUST_CHECK bool p256_from_jwk(const cJSON *jwk, struct p256_key *key);
void p256_to_jwk(cJSON *jwk, const struct p256_key *key);

/*
 * `r` and `s` are big-endian. A signature that does not match is ERROR_VERIFICATION. It loads the
 * shared libcrypto, whose curves would otherwise triple what each launch has to hash.
 */
MUST_CHECK bool p256_verify(const struct p256_key *key, const struct digest *digest, struct span r,
                            struct span s, struct error *error);
