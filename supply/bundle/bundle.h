/* What the bundles of one build have in common. docs/reference/bundles.md gives the layouts. */
#pragma once

#include "attest/custody.h"
#include "rvf/container.h"

/* In each bundle's archive. */
#define BUNDLE_CONTAINER "agent.rvf"
#define BUNDLE_BASE "base.rvf"
#define BUNDLE_POINTER "locator.json"
#define BUNDLE_LAUNCHER "run"
#define BUNDLE_INVENTORY "inventory.json"

#define BUNDLE_MAX_FILES 5

struct bundle_file {
    const char *name;
    struct span bytes;
    const struct image *image; /* if not NULL, the bytes are this one's, and may be very many */
    bool is_program;
};

/* Starts as {0}, and borrows what its first four members point to. */
struct bundle {
    const struct container *agent;
    const struct container *base; /* NULL if none is carried */
    const struct signing_key *key;
    const struct custody *chain;

    /* After bundle_name. Each is safe in a path, a script and a control file. */
    char *package;
    char *version;

    /* After bundle_fill. */
    struct buffer launcher;
    struct buffer inventory;
    struct buffer pointer; /* empty unless it is thin */
    struct bundle_file files[BUNDLE_MAX_FILES];
    size_t file_count;
};

void bundle_release(struct bundle *bundle);

/* `package` is the builder's choice, or NULL for one that is derived from the agent's name. */
MUST_CHECK bool bundle_name(struct bundle *bundle, const char *package, struct error *error);

/* `registry` is where a thin one points, or NULL. */
MUST_CHECK bool bundle_fill(struct bundle *bundle, bool is_thin, const char *registry,
                            struct error *error);

/* {NAME: "sha256:HEX"} of its files. The caller releases it. */
cJSON *bundle_new_contents(const struct bundle *bundle);

uint64_t bundle_size(const struct bundle *bundle);
