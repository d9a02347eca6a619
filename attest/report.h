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
    bool tpm;                   /* a quote from this host's TPM is wanted */
};

/* A nonce is UTF-8 text of REPORT_MIN_NONCE to REPORT_MAX_NONCE bytes. The kind is ERROR_USAGE. */
MUST_CHECK bool report_check_nonce(const char *nonce, struct error *error);

#define REPORT_MAX_SIZE MIB

/* The claim `occasion` of a report on a running partition. A launch's report has none. */
#define REPORT_FOR_QUOTE "quote"
#define REPORT_FOR_AGENT "agent"

/* A launch's claims, at the trust level "software". A nonce has passed report_check_nonce. */
cJSON *report_new_claims(const struct launch_claims *launch, const char *partition,
                         const char *backend, const struct public_key *signer);

/* Dates the claims now, and gives them this nonce, or a random one for NULL. */
void report_renew(cJSON *claims, const char *nonce);

/* Appends the signed token. */
void report_put(struct buffer *out, const cJSON *claims, const struct signing_key *key);

/*
 * The claims of a well-formed report that one of `keys` signed, which `signer` receives, with a
 * sound quote from one of their TPMs if it claims that. Whether they are good ones is the caller's
 * to judge, and it releases them. Errors are as in finding.h.
 */
cJSON *report_verify(struct span token, const struct key_list *keys, struct public_key *signer,
                     struct error *error);

/* The same for one who does not rely on the claim `trust`: any key may have made the quote. */
cJSON *report_verify_unrooted(struct span token, const struct key_list *keys, struct error *error);

/* That verified claims answer this challenge. */
MUST_CHECK bool report_check_answers(const cJSON *claims, const char *nonce, struct error *error);

/*
 * A revoked key may still tell of an old launch. It answers no challenge, and vouches for no
 * running partition, whatever date it gives.
 */
MUST_CHECK bool report_check_current(const cJSON *claims, struct key_term signer, bool challenged,
                                     struct error *error);
