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
