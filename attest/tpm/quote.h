/*
 * Checking a report's claim `rvm_tpm`: {key, quote, signature, pcrs, start, event_log}. It
 * needs no TPM, and none of the TPM's libraries.
 */
#pragma once

#include "attest/tpm/events.h"

/*
 * True if the claim's `key` signed a quote of exactly our PCRs, with those values, for this
 * binding, and the event log leads to our PCR's value and has the binding's events. Whether that
 * key is a TPM's is the caller's to know. Errors are as in finding.h.
 */
MUST_CHECK bool tpm_quote_check(const cJSON *claim, const struct tpm_binding *binding,
                                struct error *error);
