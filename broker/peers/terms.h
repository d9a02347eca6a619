/* What supervisors tell each other of partitions and capabilities, and its form in packets. */
#pragma once

#include "attest/witness.h"
#include "policy/capability.h"
#include "policy/scope.h"

/* A live partition. Empty strings stand for one that is not known. */
struct party {
    char name[SCOPE_MAX_NAME + 1];
    struct partition_id partition;
    struct digest_text artifact;
};

bool party_equal(const struct party *a, const struct party *b);

/* As the object {name, partition, artifact}, in packets and receipts alike. */
void party_add(cJSON *parent, const char *member, const struct party *party);
MUST_CHECK bool party_get(const cJSON *parent, const char *member, struct party *party);

/* g1, g2 and so on for the operator's grants; 16 random hex digits for what is handed over. */
struct capability_id {
    char text[2 * 8 + 1];
};

struct capability_id capability_id_new(void);
struct capability_id capability_id_of_grant(size_t index);

/* A capability as it is handed over. Starts as {0}. */
struct terms {
    struct capability_id id;
    enum capability_class class;
    char *scope;
    unsigned rights;  /* 0 for a folder whose mode was not given */
    uint64_t expires; /* by clock_monotonic */
};

#define AUTO_TERMS AUTO(terms_release)
void terms_release(struct terms *terms);

/* CLASS=SCOPE, with :ro or :rw after a folder. It sets no id, and no end. */
MUST_CHECK bool terms_parse(struct span text, struct terms *terms, struct error *error);
struct capability terms_capability(const struct terms *terms);

/* The one spelling, which terms_parse takes. The caller frees it. */
char *terms_text(const struct capability *capability);

/* As the members `capability_id`, `capability` and, if it ends, `expires_in_ms`. */
void terms_add(cJSON *parent, const struct capability_id *id, const struct capability *capability);
MUST_CHECK bool terms_get(const cJSON *parent, struct terms *terms);

/* The time that lies `duration` ahead, or CAPABILITY_NEVER_EXPIRES if the clock has none. */
uint64_t terms_deadline(uint64_t duration);
