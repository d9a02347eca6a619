/* Getting a quote from this host's TPM, through the program rvm-tpm. */
#pragma once

#include "attest/tpm/events.h"

#define TPM_PROGRAM "rvm-tpm"

/*
 * Measures into the PCR what it does not hold yet, and raises a report's claims to the trust level
 * "tpm" with a quote that it has checked as a stranger would. It waits for the TPM, and for other
 * partitions' turns at it.
 */
MUST_CHECK bool tpm_vouch(cJSON *claims, const struct public_key *signer, struct error *error);

/* Adds the attestation keys that have quoted for this host. With `ask_tpm`, the TPM's too. */
MUST_CHECK bool tpm_list_keys(struct key_list *list, bool ask_tpm, struct error *error);
