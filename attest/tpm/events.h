/*
 * What rvm has extended its PCR with, as an event log of the TCG's PC Client profile. An event's
 * digest is that of its own text, so the text cannot be edited afterwards.
 */
#pragma once

#include "crypto/key.h"

/* What a quote is to stand for. */
struct tpm_binding {
    struct digest supervisor;
    struct digest vmm;
    struct public_key host_key;
    struct digest launch;
    const char *partition;
    const char *nonce;
};

/* From a report's claims, which it borrows from. */
MUST_CHECK bool tpm_binding_of(const cJSON *claims, const struct public_key *signer,
                               struct tpm_binding *binding);

/* The texts of the events that must be in the PCR, as an array for the caller to release. */
cJSON *tpm_events_needed(const struct tpm_binding *binding);

/* The quote's qualifying data. */
struct digest tpm_qualifying_data(const struct tpm_binding *binding);

/* `events` is an array of texts, here and below. */
bool tpm_events_have(const cJSON *events, const cJSON *event);
struct digest tpm_events_replay(const struct digest *start, const cJSON *events);

void tpm_events_put(struct buffer *out, const cJSON *events);
/* Takes only what tpm_events_put writes. Errors are as in finding.h. */
cJSON *tpm_events_parse(struct span log, struct error *error);
