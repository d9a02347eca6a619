/* The manifest: what a container is, what it asks for, what it carries and how it runs. */
#pragma once

#include "crypto/digest.h"
#include "crypto/key.h"
#include "rvf/class.h"
#include "support/string_list.h"

#define MANIFEST_MAX_SIZE (8 * MIB)
#define MANIFEST_MAX_FILES 4096
#define MANIFEST_MAX_REQUESTS 256
#define RUN_MAX_VARIABLES 32768 /* from a container, and again from the operator */

enum payload_role {
    PAYLOAD_FILE,   /* shown to the agent as /agent/SOURCE */
    PAYLOAD_ROOT,   /* the root layer: an EROFS image that starts and ends on a page */
    PAYLOAD_POLICY, /* the publisher's Cedar policy */
    PAYLOAD_STATE,  /* the agent's first state */
    PAYLOAD_KERNEL, /* replaces the Linux guest's kernel: see kernel.h */
    PAYLOAD_ROLE_COUNT
};

struct payload {
    enum payload_role role; /* only PAYLOAD_FILE can occur twice */
    const char *source;     /* a relative path with no empty, "." or ".." part */
    uint64_t offset;        /* in the container; set by container_parse */
    uint64_t length;
    struct digest digest; /* only in a bound manifest */
};

/* The agent's PATH, unless it or the operator sets another. */
#define RUN_DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* All empty in a stock rvforge file. */
struct run_spec {
    struct string_list entry; /* the program and its arguments; may be empty */
    struct string_list args;  /* what follows `entry` if the operator gives no arguments */
    struct string_list env;   /* NAME=VALUE */
    const char *workdir;      /* absolute, or NULL */
    const char *user;         /* see user.h; or NULL */
    const char *guest;        /* "micro", "linux" or NULL */
    const char *base_name;    /* NULL if there is no base; else only a hint for finding it */
    struct digest base_identity;
    const cJSON *requests; /* [{class, scope, rationale}], or NULL: see policy/permission.h */
};

/* Starts as {0}. Its strings are the publisher's, so hostile, and are UTF-8. */
struct manifest {
    cJSON *json; /* holds the strings of a parsed manifest */
    const char *name;
    const char *version;
    const char *publisher; /* a display name, which proves nothing */
    struct class_set classes;
    struct payload *payloads;
    size_t payload_count;

    /* A bound manifest gives the digest of all that precedes it. rvforge's own are not bound. */
    bool bound;
    struct digest body_digest;
    bool names_signer;
    struct public_key signer; /* a claim, until container_verify has checked it */
    struct run_spec run;
};

#define AUTO_MANIFEST AUTO(manifest_release)
void manifest_release(struct manifest *manifest);

MUST_CHECK bool manifest_parse(struct manifest *manifest, struct span text, struct error *error);

/*
 * Canonical JSON and a newline. `about` holds the members that only describe, such as the licence,
 * and may be NULL.
 */
void manifest_put(struct buffer *out, const struct manifest *manifest, const cJSON *about);

/* The rules that a parsed run spec has passed. */
MUST_CHECK bool run_spec_check(const struct run_spec *run, struct error *error);

/* NULL if there is none. */
const struct payload *manifest_payload(const struct manifest *manifest, enum payload_role role);
const char *payload_role_name(enum payload_role role);
