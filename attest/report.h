/* The attestation report: what a launch measured, as an EAT (RFC 9711) in a compact EdDSA JWT. */
#pragma once

#include "attest/measure.h"
#include "crypto/key.h"

#define REPORT_MIN_NONCE 8
#define REPORT_MAX_NONCE 88

struct launch_claims {
    /* MEASURE_CONTAINER is also the run's `artifact`, and MEASURE_POLICY its `policy_digest`. */
    struct measurements measurements;
    const char *nonce;          /* the verifier's challenge, or NULL for a random one */
    const char *virtualization; /* "vmx", "svm", "pvm" or "emulated" */
    const char *origin;         /* "boot", "restore" or "fork" */
    const cJSON *details;       /* an object of further claims, or NULL */
};

/* A nonce is UTF-8 text of REPORT_MIN_NONCE to REPORT_MAX_NONCE bytes. The kind is ERROR_USAGE. */
MUST_CHECK bool report_check_nonce(const char *nonce, struct error *error);

#define REPORT_PROFILE "urn:rvm:report:1"
#define REPORT_MAX_SIZE MIB

/* Appends the signed token. The nonce, if there is one, has passed report_check_nonce. */
void report_put(struct buffer *out, const struct launch_claims *claims, const char *partition,
                const char *backend, const struct signing_key *key);

/*
 * The claims of a well-formed report that one of `keys` signed. Whether they are good ones is the
 * caller's to judge, and it releases them. Errors are as in finding.h.
 */
cJSON *report_verify(struct span token, const struct key_list *keys, struct error *error);
