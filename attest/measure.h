/* What a launch measures, each part on its own, and the one digest that stands for them all. */
#pragma once

#include "crypto/digest.h"
#include "support/json.h"

enum measured {
    MEASURE_SUPERVISOR,
    MEASURE_VMM,
    MEASURE_KERNEL,
    MEASURE_CONTAINER,
    MEASURE_BASE, /* all zero where there is no base, which the report shows as null */
    MEASURE_ENTRY,
    MEASURE_MACHINE,
    MEASURE_POLICY,
    MEASURE_GRANTS,
    MEASURE_COUNT
};

struct measurements {
    struct digest of[MEASURE_COUNT];
};

/* The part's name in the report, such as "vmm". */
const char *measure_name(enum measured part);

/*
 * The SHA-256 of a file from its start, whose position is left alone, or of all that a pipe gives.
 */
MUST_CHECK bool measure_fd(int fd, const char *name, struct digest *digest, struct error *error);
MUST_CHECK bool measure_file(const char *path, struct digest *digest, struct error *error);

/* The SHA-256 of a description's canonical JSON. Its numbers must all be integers. */
struct digest measure_json(const cJSON *description);

/* The report's `rvm_measurements`: {NAME: "sha256:HEX" or null}. The caller releases it. */
cJSON *measure_to_json(const struct measurements *measurements);

/* The launch digest: the measure_json of that object. */
struct digest measure_launch(const struct measurements *measurements);

/*
 * The policy's digest, by acta-policy-digest-v1, of an array of files in the order of their names.
 */
void measure_add_policy_file(cJSON *files, const char *name, const struct digest *digest);
struct digest measure_policy(const cJSON *files);
